package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"jobrace/shared/remedy"
)

// For a key with a forced command, sshd runs the site's program in place of ours. That may refuse on either output and
// with any status, and may quote the command. So a shell is known only by a line that it has to compute.
const (
	shellSign     = "jobrace-has-a-shell"
	showShellSign = `echo jobrace-has-a-'shell'; `
)

// ErrNoShell marks a login that the site accepts, and for which it runs something else than the command.
var ErrNoShell = errors.New("the site gives this login no shell, as for a key with a forced command")

const getShell = "point `ssh` at a host and key that give you a shell, " +
	"and run `jobrace login` if they ask for a second factor"

// A Redialer is a Transport whose logins outlast their processes.
type Redialer interface {
	// Refused takes an ErrNoShell, so that the login is given up and not soon repeated. It returns that error, or
	// another if the process only ended because the connection did.
	Refused(err error) error
}

// A greeting reads a process's output, and is given what comes before the worker is ready.
type greeting struct {
	boundedBuffer
	source io.Reader
	// ended says that the process has closed its output.
	ended bool
}

func (g *greeting) Read(p []byte) (int, error) {
	n, err := g.source.Read(p)
	g.ended = g.ended || errors.Is(err, io.EOF)
	return n, err
}

// refusal returns an ErrNoShell if the process has ended without running command.
func (g *greeting) refusal(command string, stderr []byte) error {
	if !g.ended || g.overflowed || bytes.Contains(g.data, []byte(shellSign)) {
		return nil
	}
	said := strings.ReplaceAll(string(slices.Concat(g.data, []byte("\n"), stderr)), command, "...")
	// A semicolon sets the remedy apart.
	said = strings.ReplaceAll(oneLine([]byte(said)), ";", ",")
	said = strings.Join(strings.FieldsFunc(said, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	cause := ErrNoShell
	if said != "" {
		cause = fmt.Errorf("%w (it said: %s)", ErrNoShell, said)
	}
	return remedy.Error{Cause: cause, Remedy: getShell}
}
