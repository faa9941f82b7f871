package relay

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"time"

	"jobrace/shared/remedy"
	"jobrace/shared/remote"
)

// grace lets a command finish after its caller has left. Ending it would cost the session that it runs in.
const grace = 3 * time.Second

// Serve runs callers' commands in the pool until the listener is closed.
func Serve(listener net.Listener, pool *remote.Pool) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go serve(conn, pool)
	}
}

func serve(conn net.Conn, pool *remote.Pool) {
	defer conn.Close()
	input := bufio.NewReader(conn)
	from, to := gob.NewDecoder(input), gob.NewEncoder(conn)
	var asked request
	if from.Decode(&asked) != nil {
		return
	}
	if !asked.Converse {
		_ = to.Encode(ending(run(pool, asked, from, to)))
		return
	}
	stream, err := pool.Open(context.Background(), asked.Script)
	_ = to.Encode(ending(remote.Result{}, err))
	if err != nil {
		return
	}
	defer stream.Close()
	go func() {
		_, _ = io.Copy(stream, input)
		stream.Close()
	}()
	_, _ = io.Copy(conn, stream)
}

func run(pool *remote.Pool, asked request, from *gob.Decoder, to *gob.Encoder) (remote.Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stdin, feed := io.Pipe()
	defer stdin.Close()
	go func() {
		if _, err := copyFrames(feed, from); err != nil {
			// The script must not take part of its input for all of it.
			cancel()
			feed.CloseWithError(io.ErrUnexpectedEOF)
			return
		}
		feed.Close()
		_ = from.Decode(&frame{}) // Only the caller's leaving ends this.
		time.AfterFunc(grace, cancel)
	}()
	command := remote.Command{
		Script:     asked.Script,
		Stdout:     forgiving{frameWriter{to}},
		Patience:   asked.Patience,
		Repeatable: asked.Repeatable,
	}
	if asked.HasInput {
		command.Stdin = stdin
	}
	return pool.Run(ctx, command)
}

// A forgiving writer drops what nobody reads any more.
type forgiving struct{ io.Writer }

func (w forgiving) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

func ending(result remote.Result, err error) frame {
	f := frame{End: true, Stderr: result.Stderr, Status: result.Status}
	if err != nil {
		f.Failure, f.Remedy = err.Error(), remedy.Of(err)
		f.NotRun = errors.Is(err, remote.ErrNotRun)
		f.NeedsLogin = errors.Is(err, remote.ErrNeedsLogin)
		f.Unreachable = errors.Is(err, remote.ErrUnreachable)
	}
	return f
}
