package race

import (
	"slices"
	"strings"
)

// A Code is the kind of a reason. It is stored. Decisions go by it, and never by a reason's words.
type Code string

// A reason says why a sibling is withdrawn, or why none is entered. The zero value is no reason.
type reason struct {
	code Code
	text string
}

// Each %s is filled in by about.
var (
	// Why no peer may be in the race.
	startedFirst   = define("started_first", "%s started first")
	jobCancelled   = define("job_cancelled", "the job was cancelled")
	homeEnded      = define("home_ended", "home's job has ended")
	backToHome     = define("back_to_home", "the race went back to home")
	homeDeferred   = define("home_deferred", "home's job is waiting for its begin time")
	homeBlocked    = define("home_blocked", "home's job is %s")
	parkingRefused = define("parking_refused", "%s would not park its job: %s")
	parkingFailed  = define("parking_failed", "home's job could not be parked")

	// What became of one sibling.
	interrupted    = define("interrupted", "the submission was interrupted")
	gateGaveUp     = define("gate_gave_up", "its gate got no verdict in time")
	gateShut       = define("gate_shut", "its gate was shut")
	neverBegan     = define("never_began", "its gate was opened, but the script did not begin")
	endedUnheard   = define("ended_unheard", "its job ended before the script began")
	endedAtGate    = define("ended_at_gate", "its job ended at the gate")
	heldThere      = define("held_there", "its job was held there: %s")
	failedThere    = define("failed_there", "its job failed there: %s")
	cancelledThere = define("cancelled_there", "its job was cancelled there")
	failedFirst    = define("failed_first", "it failed on %s (%s), and home has the retry")
	failedEarly    = define("failed_early",
		"its job failed before the gate (%s); check that `spool` is writable from compute nodes")

	// quoted is the word of a scheduler, a gate, the agent or the user. It comes last, since any text fits it.
	quoted = define("quoted", "%s")
)

// Why a job has failed without a word from its script, or a target has been shut. Nothing is decided by these.
const (
	nowhereToRun  = "none of the chosen clusters can run it"
	resultLost    = "the scheduler no longer knows the job, and its result was not recorded"
	folderDeleted = "its folder in the spool was deleted, so it may not have run"
	tasksRefused  = "it has refused the array's tasks"
)

var reasons []reason

func define(code Code, text string) reason {
	reasons = append(reasons, reason{code, text})
	return reason{code, text}
}

func (r reason) about(details ...string) reason {
	rest, text := r.text, ""
	for _, detail := range details {
		before, after, _ := strings.Cut(rest, "%s")
		text, rest = text+before+detail, after
	}
	return reason{r.code, text + rest}
}

func (r reason) isZero() bool { return r.code == "" }

// fits reports whether about could have made the text.
func (r reason) fits(text string) bool {
	parts := strings.Split(r.text, "%s")
	if len(parts) == 1 {
		return text == r.text
	}
	lacks := func(part string) bool { return !strings.Contains(text, part) }
	return strings.HasPrefix(text, parts[0]) && strings.HasSuffix(text, parts[len(parts)-1]) &&
		!slices.ContainsFunc(parts, lacks)
}

// AddCodes gives codes to the reasons of a state that was stored with only their words.
func (s *State) AddCodes() {
	for i := range s.Attempts {
		if a := &s.Attempts[i]; a.Withdrawn != "" && a.WithdrawnFor == "" {
			a.WithdrawnFor = reasons[slices.IndexFunc(reasons, func(r reason) bool { return r.fits(a.Withdrawn) })].code
		}
	}
}

func (a *Attempt) withdraw(why reason) { a.Withdrawn, a.WithdrawnFor = why.text, why.code }
