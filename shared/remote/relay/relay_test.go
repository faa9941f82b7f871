package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"jobrace/shared/remote"
)

// start returns a function that dials a relay to the transport.
func start(t *testing.T, transport remote.Transport) func() remote.Relay {
	dir, err := os.MkdirTemp("/tmp", "relay-")
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "socket")
	if Dial(t.Context(), socket) != nil {
		t.Fatal("a relay answers where none listens")
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	pool := remote.NewPlainPool(transport)
	t.Cleanup(func() { listener.Close(); pool.Close(); os.RemoveAll(dir) })
	go Serve(listener, pool)
	return func() remote.Relay { return Dial(t.Context(), socket) }
}

func TestACommandGetsItsInputAndGivesAllItsResult(t *testing.T) {
	input := make([]byte, 3<<20)
	_, _ = rand.Read(input)
	var output bytes.Buffer
	result, err := start(t, remote.Local(os.Environ()))().Run(t.Context(), remote.Command{
		Script: "cat; echo oops >&2; exit 3", Stdin: bytes.NewReader(input), Stdout: &output,
	})
	if err != nil || !bytes.Equal(output.Bytes(), input) || string(result.Stderr) != "oops\n" || result.Status != 3 {
		t.Errorf("%v: %d bytes, %q, status %d", err, output.Len(), result.Stderr, result.Status)
	}
}

func TestTheCallersOwnFailuresAreReported(t *testing.T) {
	dial, broken := start(t, remote.Local(os.Environ())), errors.New("broken")
	input := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))
	copying := remote.Command{Script: "cat", Stdin: input, Stdout: io.Discard}
	if _, err := dial().Run(t.Context(), copying); !errors.Is(err, broken) {
		t.Errorf("after a failed read: %v", err)
	}
	output, full := io.Pipe()
	output.CloseWithError(broken)
	if _, err := dial().Run(t.Context(), remote.Command{Script: "echo hello", Stdout: full}); !errors.Is(err, broken) {
		t.Errorf("after a failed write: %v", err)
	}
}

func TestAConversationGoesBothWays(t *testing.T) {
	stream, err := start(t, remote.Local(os.Environ()))().Open(t.Context(), `echo; read -r word; echo "heard $word"`)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	fmt.Fprintln(stream, "hello")
	if answer, err := io.ReadAll(stream); err != nil || string(answer) != "\nheard hello\n" {
		t.Errorf("%q, %v", answer, err)
	}
}

type lockedOut struct{ io.Closer }

func (lockedOut) Start(context.Context, string) (remote.Process, error) {
	return nil, fmt.Errorf("%w: beta asks for a password", remote.ErrNeedsLogin)
}

func TestAnErrorKeepsItsTextAndClasses(t *testing.T) {
	_, err := start(t, lockedOut{io.NopCloser(nil)})().Run(t.Context(), remote.Command{Script: ":"})
	if !errors.Is(err, remote.ErrNeedsLogin) || !errors.Is(err, remote.ErrNotRun) ||
		err.Error() != "needs login: beta asks for a password" {
		t.Error(err)
	}
}
