package remote

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
)

// An Opener starts a bash script whose input and output stay open for a conversation, such as rsync's.
// The script sees no login environment, and its error output is dropped.
type Opener func(ctx context.Context, script string) (io.ReadWriteCloser, error)

// Open is an Opener. It takes a session beside the pool's shells, and fails where a site allows no more.
func (p *Pool) Open(ctx context.Context, script string) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if relay := p.relay(); relay != nil {
		return relay.Open(ctx, script)
	}
	process, err := p.transport.Start(ctx, fmt.Sprintf(bootstrap, "-c"))
	if err != nil {
		return nil, NotRun(err)
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	go func() { _, _ = io.Copy(io.Discard, process.Stderr()) }()
	// Whatever the user's shell prints as it starts comes before the mark. A program that only repeats its input
	// does not print it.
	mark, output := rand.Text(), bufio.NewReader(process.Stdout())
	_, err = io.WriteString(process.Stdin(), "echo "+mark[:1]+"''"+mark[1:]+"\n"+script+"\x00")
	if err == nil {
		_, err = copyToMark(io.Discard, output, []byte(mark))
	}
	if err != nil {
		_ = process.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Writer
		io.Closer
	}{output, process.Stdin(), process}, nil
}
