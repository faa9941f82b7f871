package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// DefaultPatience is how long a command may go without moving any data.
const DefaultPatience = 30 * time.Second

// ErrNotRun marks a failure after which the command is known not to have started.
// After any other error from Run it may have run, in part or in whole.
var ErrNotRun = errors.New("not run")

// ErrUnreachable marks the loss of the connection. The text of such an error starts with its own.
var ErrUnreachable = errors.New("unreachable")

// A Runner runs bash scripts on one machine, as the user.
type Runner interface {
	// Run returns an error only when it has no exit status to report.
	Run(ctx context.Context, command Command) (Result, error)
}

// A Command is a bash script. Its text reaches no command line, so it may hold private values.
type Command struct {
	Script string
	// Stdin may be nil.
	Stdin io.Reader
	// Stdout, if set, receives the output in place of Result.Stdout.
	Stdout io.Writer
	// Patience replaces DefaultPatience. A command that outlasts it is terminated.
	Patience time.Duration
	// Repeatable says that the caller will try again after any failure, and needs no ErrNotRun.
	// That can save a round trip.
	Repeatable bool
}

// A Result is what a finished command left. Output of the login scripts is not part of it.
type Result struct {
	Stdout, Stderr []byte
	Status         int
}

// Complaint returns the command's error output on one line, or its status if it said nothing.
func (r Result) Complaint() string {
	if text := oneLine(r.Stderr); text != "" {
		return text
	}
	return fmt.Sprintf("exit status %d", r.Status)
}

// Output runs command, and fails with an ExitError for any status but 0.
func Output(ctx context.Context, runner Runner, command Command) ([]byte, error) {
	result, err := runner.Run(ctx, command)
	return result.Stdout, cmp.Or(err, result.Err())
}

// Text is Output for a plain script.
func Text(ctx context.Context, runner Runner, script string) (string, error) {
	output, err := Output(ctx, runner, Command{Script: script})
	return string(output), err
}

// An ExitError is a result whose status is not 0. Its text is the Complaint.
type ExitError struct{ Result }

func (e ExitError) Error() string { return e.Complaint() }

// Err returns an ExitError unless the status is 0.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	return ExitError{r}
}

// Failure returns the result that an ExitError holds, and for any other error a zero one.
func Failure(err error) Result {
	exit, _ := errors.AsType[ExitError](err)
	return exit.Result
}

// NotRun marks err with ErrNotRun and keeps its text.
func NotRun(err error) error { return notRunError{err} }

type notRunError struct{ error }

func (e notRunError) Unwrap() []error { return []error{e.error, ErrNotRun} }

// oneLine keeps both ends of a long text. Most programs end with their verdict, but HTCondor's begin with it.
func oneLine(output []byte) string {
	const head, tail = 200, 400
	var lines []string
	for line := range strings.Lines(string(output)) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	text := strings.Join(lines, "; ")
	if len(text) > head+tail {
		text = text[:head] + " ... " + text[len(text)-tail:]
	}
	return strings.ToValidUTF8(text, "?")
}
