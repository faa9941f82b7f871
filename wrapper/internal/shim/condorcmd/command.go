// Package condorcmd is condor_q and condor_qedit, corrected for the jobs that peers have won.
package condorcmd

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

var handlers = map[string]func(Queue, []string) int{"condor_q": list, "condor_qedit": edit}

// Has reports whether the package stands in for that command.
func Has(name string) bool { return handlers[name] != nil }

// A Queue is that of the pool whose ids the user has.
type Queue struct {
	machine.Machine
	Commands machine.Commands
}

// Run runs a command that the package Has, and returns the exit status.
func (q Queue) Run(name string, args []string) int { return handlers[name](q, args) }

// won returns, by id, the jobs of pools that peers have won and whose races go on.
func (q Queue) won() map[string]store.PeerJob { return q.Store.Winners(job.HTCondor) }

// errUncorrected says that the real command should be run as the user gave it.
var errUncorrected = errors.New("the command needs no correction")

// A failedQuery is the real command's own failure, which it has reported.
type failedQuery struct{ status int }

func (failedQuery) Error() string { return "the real command failed" }

// query returns the real condor_q's output.
func (q Queue) query(args []string, stdin io.Reader) (string, error) {
	var stdout bytes.Buffer
	status, err := q.Commands.Feed("condor_q", args, stdin, &stdout)
	if err == nil && status != 0 {
		err = failedQuery{status}
	}
	return stdout.String(), err
}

// giveUp returns the exit status of a command that could not be corrected.
func (q Queue) giveUp(name string, args []string, err error) int {
	var failed failedQuery
	switch {
	case errors.Is(err, errUncorrected):
		return q.Commands.Exec(name, args)
	case errors.As(err, &failed):
		return failed.status
	}
	return ui.Fail(err)
}

// An option is one of HTCondor's, which may be cut to so many letters, and may take a qualifier after a colon.
type option struct {
	name    string
	letters int
	// values is how many of the next words it takes.
	values int
}

// allValues has an option take the words up to the next option.
const allValues = -1

// next returns the first option among words, and all of its own words. Its name is empty if it is not in the table,
// or lacks a value.
func next(table []option, words []string) (name string, own []string) {
	typed, _, _ := strings.Cut(strings.TrimPrefix(words[0][1:], "-"), ":")
	for _, o := range table {
		if len(typed) < o.letters || !strings.HasPrefix(o.name, typed) {
			continue
		}
		n := 1 + max(o.values, 0)
		for o.values == allValues && n < len(words) && !strings.HasPrefix(words[n], "-") {
			n++
		}
		if n <= len(words) {
			return o.name, words[:n]
		}
		break
	}
	return "", words[:1]
}
