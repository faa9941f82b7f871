package mirror

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"jobrace/shared/shell"
)

// bridge stands in for ssh. It passes rsync's arguments for the server, then its traffic, over descriptors 3 and 4.
// It ends when the server does, which rsync waits for.
const bridge = `sh -c 'shift 2; printf "%s\0" "$@" "" >&4; exec 5<&0; cat <&5 >&4 & exec cat <&3' bridge`

func (e *exchange) hasRsync() bool {
	_, err := exec.LookPath("rsync")
	return err == nil && e.peer.Rsync != "" && e.peer.Open != nil
}

// byRsync copies regular files to a staging folder on the other side, over jobrace's own connection. It builds on
// what the folder holds of them, else on the versions that they replace. Its caller takes from the folder only
// what it asked for, and after a failure, whatever the cause, goes on without rsync.
func (e *exchange) byRsync(
	ctx context.Context, names []string, size func(string) int64, sending bool, staging string,
) (done bool) {
	if !e.hasRsync() {
		return false
	}
	server := "cd -- " + shell.Quote(e.There) + ` || exit
while IFS= read -r -d '' word && [ "$word" ]; do set -- "$@" "$word"; done
exec ` + shell.Quote(e.peer.Rsync) + ` "$@"`
	session, err := e.peer.Open(ctx, server)
	if err != nil {
		return false
	}
	defer session.Close()

	args := []string{
		"--times", "--perms", "--ignore-times", "--inplace",
		"--no-implied-dirs", "--no-dirs", "--from0", "--files-from=-",
		"--blocking-io", "--timeout=600", "--rsh=" + bridge,
	}
	if sending {
		args = append(args, "--copy-dest=../..", "./", "peer:"+staging+"/")
	} else {
		args = append(args, "--copy-dest="+e.rules.root, "peer:./", staging+"/")
	}
	cmd := exec.CommandContext(ctx, "rsync", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = e.Home, []string{"PATH=" + os.Getenv("PATH")}, time.Second
	// Without ./ in front, rsync takes a name that starts with # or ; for a comment.
	cmd.Stdin = strings.NewReader(nameList(names))

	var total int64
	for _, name := range names {
		total += size(name)
	}
	meter := &meter{progress: e.progress, total: total}
	var fromPeer, toPeer io.Writer = meter, io.Discard
	if sending {
		fromPeer, toPeer = toPeer, fromPeer
	}
	done = converse(cmd, session, fromPeer, toPeer) == nil
	if !done {
		total = 0
	}
	e.progress.Advance(total - meter.shown.Load())
	return done
}

// converse runs cmd with the session on its descriptors 3 and 4, and copies each direction to a witness.
func converse(cmd *exec.Cmd, session io.ReadWriteCloser, fromPeer, toPeer io.Writer) error {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	defer theirInput.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	defer theirOutput.Close()
	cmd.ExtraFiles = []*os.File{theirInput, theirOutput}
	if err := cmd.Start(); err != nil {
		return err
	}
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.CopyBuffer(io.MultiWriter(input, fromPeer), struct{ io.Reader }{session}, make([]byte, 256<<10))
		input.Close()
	})
	copying.Go(func() {
		both := io.MultiWriter(session, toPeer)
		if _, err := io.CopyBuffer(both, struct{ io.Reader }{output}, make([]byte, 256<<10)); err != nil {
			// rsync may be waiting for an answer to what was lost.
			session.Close()
		}
		output.Close()
	})
	theirInput.Close()
	theirOutput.Close()
	err = cmd.Wait()
	session.Close()
	input.Close()
	output.Close()
	copying.Wait()
	return err
}

// A meter shows traffic as progress, up to the total.
type meter struct {
	progress Progress
	total    int64
	shown    atomic.Int64
}

func (m *meter) Write(p []byte) (int, error) {
	step := min(int64(len(p)), m.total-m.shown.Load())
	m.shown.Add(step)
	m.progress.Advance(step)
	return len(p), nil
}
