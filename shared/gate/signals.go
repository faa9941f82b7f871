// Package gate is the protocol between the agent and the script that guards each peer's sibling.
//
// Both sides speak through symbolic links in the attempt's folder. Each link is created once and
// never changed, so whoever creates it first has decided; its content counts, never the status of
// the command that tried.
//
//	ready    by the gate: the id of the job that has started
//	loaded   by the gate, before ready: the job has its own copy of its files already
//	verdict  by the agent: go:ID or lose; by the gate: gave-up or unfit:WHY
//	start    by the gate: began; by the agent: never
//	node     by the gate: where the script runs
//	exit.N   by the gate: the script's status in the run after N restarts
//	called   by the job, and alone renewed: it has a [Call] for home
//
// A job that is not under the gate's script leaves no exit link. Its scheduler keeps a log in HTCondor's
// format instead, in the file journal.
package gate

import (
	"strconv"
	"strings"
	"time"
)

// Contents of verdict and start.
const (
	Lose   = "lose"
	GaveUp = "gave-up"
	Began  = "began"
	Never  = "never"

	goPrefix    = "go:"
	unfitPrefix = "unfit:"
)

// Go returns the verdict that lets one job through.
func Go(id string) string { return goPrefix + id }

// Signals is what has been read in an attempt's folder. An empty field means only "not seen".
// Race records hold it, so the JSON names are a stored format.
type Signals struct {
	Ready   string `json:"ready,omitempty"`
	Verdict string `json:"verdict,omitempty"`
	Start   string `json:"start,omitempty"`
	// StartedAt is when start was created, by the clock of the cluster's file server.
	StartedAt time.Time `json:"started_at,omitzero"`
	Node      string    `json:"node,omitempty"`
	// Runs is 1 more than the restart count of the latest run that ended, and ExitCode is its status.
	Runs     int `json:"runs,omitempty"`
	ExitCode int `json:"exit_code,omitempty"`
	// EndedAt is when that run ended, by the same clock as StartedAt.
	EndedAt time.Time `json:"ended_at,omitzero"`
	Loaded  bool      `json:"loaded,omitempty"`
	// Journal says that there is one. Turns counts its evictions, ends, holds and releases, for which no bell rings.
	// For an array it counts the tasks that have begun.
	Journal bool `json:"journal,omitempty"`
	Turns   int  `json:"turns,omitempty"`
	// Called differs after each new call of the job's. Merge keeps the first.
	Called string `json:"called,omitempty"`
}

// Granted returns the id of the job that the verdict lets through, if any.
func (s Signals) Granted() string { return after(s.Verdict, goPrefix) }

// Unfit returns why the gate found that the script could not run there, if it did.
func (s Signals) Unfit() string { return after(s.Verdict, unfitPrefix) }

// News grows with each sign that the scheduler has something new to say of the job.
func (s Signals) News() int { return s.Runs + s.Turns }

// Merge adds a later or earlier reading. Links never change, so the order does not matter.
func (s Signals) Merge(other Signals) Signals {
	keep := func(known *string, seen string) {
		if *known == "" {
			*known = seen
		}
	}
	keep(&s.Ready, other.Ready)
	keep(&s.Verdict, other.Verdict)
	keep(&s.Start, other.Start)
	keep(&s.Node, other.Node)
	keep(&s.Called, other.Called)
	if s.StartedAt.IsZero() {
		s.StartedAt = other.StartedAt
	}
	s.Loaded = s.Loaded || other.Loaded
	s.Journal, s.Turns = s.Journal || other.Journal, max(s.Turns, other.Turns)
	if other.Runs > s.Runs {
		s.Runs, s.ExitCode, s.EndedAt = other.Runs, other.ExitCode, other.EndedAt
	}
	return s
}

// signal reads one link.
func signal(name, content string, created time.Time) Signals {
	content = strings.ToValidUTF8(content, "?")
	switch name {
	case "ready":
		return Signals{Ready: content}
	case "verdict":
		return Signals{Verdict: content}
	case "start":
		return Signals{Start: content, StartedAt: created.Truncate(time.Second)}
	case "called":
		return Signals{Called: content}
	case "loaded":
		return Signals{Loaded: true}
	case "journal":
		turns, _ := strconv.Atoi(content)
		return Signals{Journal: true, Turns: turns}
	case tally:
		turns, _ := strconv.Atoi(content)
		return Signals{Turns: turns}
	case "node":
		// The name goes into paths at home.
		if !strings.Contains(content, "/") && !strings.HasPrefix(content, ".") {
			return Signals{Node: content}
		}
	}
	restarts, err := strconv.Atoi(after(name, "exit."))
	code, codeErr := strconv.Atoi(content)
	if err != nil || codeErr != nil {
		return Signals{}
	}
	return Signals{Runs: restarts + 1, ExitCode: code, EndedAt: created}
}

func after(s, prefix string) string {
	if rest, found := strings.CutPrefix(s, prefix); found {
		return rest
	}
	return ""
}
