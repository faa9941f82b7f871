package sshlink

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"jobrace/shared/remedy"
	"jobrace/shared/remote"
)

// A failureKind decides how soon a connection is tried again.
type failureKind int

const (
	transient  failureKind = iota // likely to pass, and no site counts it against the user
	rejected                      // one side turned the other down, and a login would not help
	needsLogin                    // the user has to authenticate
	masterFull                    // the control master has no session to spare; no login was tried
)

// A failure is an error for the user to read: one line, with the cause and the next step.
type failure struct {
	kind failureKind
	text string
	// programMayGetIn is set where the ssh program has means that the built-in client lacks.
	programMayGetIn bool
	// loginHelps is set where Login mends it, although no credential is lacking.
	loginHelps bool
}

func fail(kind failureKind, format string, args ...any) *failure {
	return &failure{kind: kind, text: oneLine(fmt.Sprintf(format, args...))}
}

func (f *failure) Error() string { return f.text }

func (f *failure) Is(class error) bool { return f.kind == needsLogin && class == remote.ErrNeedsLogin }

// Unwrap tells the next step from the cause.
func (f *failure) Unwrap() error {
	cause, next, found := strings.Cut(f.text, "; ")
	if !found {
		return nil
	}
	return remedy.Error{Cause: errors.New(cause), Remedy: next}
}

func unreachable(h *host, why string) *failure {
	return fail(transient, "cannot reach %s: %s; check the network, or try `ssh %s`",
		h.name(), why, h.target.commandLine())
}

func loginNeeded(h *host, why, next string) *failure {
	if next != "" {
		next += ", or "
	}
	return fail(needsLogin, "%v: %s %s; %srun `jobrace login`", remote.ErrNeedsLogin, h.name(), why, next)
}

func unknownHostKey(h *host) *failure {
	f := fail(rejected, "the host key of %s is not in known_hosts; "+
		"run `ssh %s` once, or `jobrace login`, and check the fingerprint",
		h.name(), h.target.commandLine())
	f.loginHelps = true
	return f
}

// changedHostKey takes the place of the old key, as file:line.
func changedHostKey(h *host, place string) *failure {
	return fail(rejected, "the host key of %s has changed and differs from %s; "+
		"confirm the new key with the site, then replace that line",
		h.name(), place)
}

func revokedHostKey(h *host) *failure {
	return fail(rejected, "the host key of %s is revoked; tell the site's administrators", h.name())
}

// oneLine also keeps a server's control characters away from the user's terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

var clauseStart = regexp.MustCompile(`(^|: "?)[A-Z][a-z]`)

// quoted fits another program's message into one of ours. Paths and names keep their case.
func quoted(message string) string {
	const longest = 200
	message = strings.TrimSuffix(strings.ReplaceAll(oneLine(message), "ssh: ", ""), ".")
	if runes := []rune(message); len(runes) > longest {
		message = string(runes[:longest]) + "..."
	}
	return clauseStart.ReplaceAllStringFunc(message, strings.ToLower)
}
