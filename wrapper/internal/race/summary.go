package race

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"jobrace/shared/job"
)

// States in a Summary besides those of package job.
const (
	Fetching    = "fetching"
	Skipped     = "skipped"
	Submitting  = "submitting"
	Waiting     = "waiting"
	ParkedState = "parked"
)

// A Summary is a race as users see it. Its JSON is a public interface.
type Summary struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	State string `json:"state"`
	// Winner is the cluster where the script began, and WinnerJob the job's id there.
	Winner    string    `json:"winner"`
	WinnerJob string    `json:"winner_job_id"`
	ExitCode  *int      `json:"exit_code"`
	Reason    string    `json:"reason"`
	Siblings  []Sibling `json:"siblings"`
	// Tasks is set for an array that spreads. It has one sibling for each cluster.
	Tasks *Progress `json:"tasks,omitempty"`
}

// A Sibling is home's job, or a target.
type Sibling struct {
	Cluster string `json:"cluster"`
	JobID   string `json:"job_id"`
	State   string `json:"state"`
	Reason  string `json:"reason"`
	Tasks   *Share `json:"tasks,omitempty"`
	// ExpectedStart is the scheduler's guess for a pending job, if it makes one.
	ExpectedStart time.Time `json:"expected_start,omitzero"`
	// Copy is set while files are on their way there, or home.
	Copy *Copy `json:"copy,omitempty"`
	// AtGate says that it has started, and waits for its verdict.
	AtGate bool `json:"-"`
}

// A Copy is how far a transfer has come, in bytes.
type Copy struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// IsGone reports whether the job has ended, and no queue holds a sibling any more.
func (s Summary) IsGone() bool {
	return s.Ended() && !slices.ContainsFunc(s.Siblings, func(sibling Sibling) bool {
		return sibling.State != Skipped && !job.State(sibling.State).Ended()
	})
}

// expecting adds the expected start to a sibling that simply waits in its queue.
func (s Sibling) expecting(status job.Status) Sibling {
	if s.State == string(job.Pending) && !s.AtGate && status.ExpectedStart != 0 {
		s.ExpectedStart = time.Unix(status.ExpectedStart, 0).UTC()
	}
	return s
}

// Ended reports whether the job is over and its files are home.
func (s Summary) Ended() bool { return job.State(s.State).Ended() }

// Summary describes the race. Home is the first sibling.
func (s State) Summary() Summary {
	if s.Array != nil {
		return s.arraySummary()
	}
	home, winner := s.Home.Status, s.Winner()
	summary := Summary{ID: home.ID, State: string(job.Pending), Siblings: []Sibling{s.homeSibling()}}
	for target := range s.Targets {
		summary.Siblings = append(summary.Siblings, s.targetSibling(target))
	}
	runner, place := home, summary.Siblings[0]
	if winner != nil {
		runner, place = winner.Runner(), summary.Siblings[winner.Target+1]
	}
	if winner != nil || home.Started {
		summary.Winner, summary.WinnerJob = place.Cluster, runner.ID
		summary.State, summary.Reason = string(job.Running), s.trouble(targetOf(winner))
		if runner.State.Ended() {
			summary.State = Fetching
		}
	}
	switch {
	case s.Outcome != nil && !s.needsFinish():
		summary.State, summary.ExitCode, summary.Reason = string(s.Outcome.State), s.Outcome.ExitCode, s.Outcome.Reason
	case s.Outcome != nil:
		summary.Reason = s.trouble(AtHome)
	case s.Cancelled:
		summary.Reason = joinTexts("being cancelled", summary.Reason)
	}
	switch {
	case winner != nil && home.Started:
		summary.Reason = joinTexts(s.secondRun(), summary.Reason)
	case winner == nil && s.KeptHome != "":
		summary.Reason = joinTexts(summary.Reason, "not raced: "+s.KeptHome)
	}
	if first := s.firstAttempt((*Attempt).isRetried); first != nil {
		summary.Reason = joinTexts(summary.Reason, first.Withdrawn)
	}
	return summary
}

// secondRun describes a placeholder that has started.
func (s State) secondRun() string {
	fate := "has ended"
	if state := s.Home.Status.State; !state.Ended() {
		fate = "is being cancelled"
	} else if state == job.Cancelled {
		fate = "was cancelled"
	}
	return s.Home.Cluster + " started the job too, because its parking was undone; that run " + fate
}

func targetOf(a *Attempt) int {
	if a == nil {
		return AtHome
	}
	return a.Target
}

func (s State) homeSibling() Sibling {
	status := s.Home.Status
	sibling := Sibling{
		Cluster: s.Home.Cluster,
		JobID:   status.ID,
		State:   stateWord(status),
		Reason:  cmp.Or(status.Blocked, status.Reason),
	}
	switch {
	case s.Winner() != nil && status.Started:
		sibling.Reason = "started although " + s.obstacle().text
	case status.IDReused:
		sibling.Reason = "its scheduler lost the job, and gave the id to another"
	case s.Home.Removed && s.Rules.HomeTakesOutcome && s.Outcome != nil:
		sibling.State, sibling.Reason = string(s.Outcome.State), s.obstacle().text
	case s.Home.Removed || !s.Home.Stay.Until.IsZero():
		sibling.State, sibling.Reason = string(job.Cancelled), s.obstacle().text
	case status.State == job.Gone && s.Outcome != nil && s.Winner() == nil:
		sibling.State = string(s.Outcome.State)
	case status.State != job.Pending:
	case s.homeUnparked():
		sibling.Reason = "its parking was undone, and is being renewed"
	case s.Winner() != nil:
		sibling.State, sibling.Reason = ParkedState, "keeps the id while the job runs elsewhere"
	case s.Rules.HomeOut:
		sibling.State, sibling.Reason = ParkedState, cmp.Or(status.Blocked, "not among the chosen clusters")
	case status.Parked && s.holder() != nil:
		holder := s.Targets[s.holder().Target].Cluster
		sibling.State, sibling.Reason = ParkedState, "until "+holder+" says whether the script began"
	}
	sibling.Reason = cmp.Or(s.trouble(AtHome), sibling.Reason)
	return sibling.expecting(status)
}

func (s State) targetSibling(index int) Sibling {
	target := s.Targets[index]
	sibling := Sibling{Cluster: target.Cluster, State: Skipped}
	sibling.Reason = cmp.Or(target.Out, target.Note, s.obstacle().text)
	var latest *Attempt
	for i := range s.Attempts {
		if a := &s.Attempts[i]; a.Target == index && (latest == nil || !latest.began() && !latest.isRetried()) {
			latest = a
		}
	}
	switch {
	case latest != nil && latest.began():
		status := latest.Runner()
		sibling = Sibling{Cluster: target.Cluster, JobID: status.ID, State: string(job.Running)}
		if s.Outcome != nil {
			sibling.State = string(s.Outcome.State)
		} else if status.State.Ended() || status.Started && status.State == job.Pending {
			sibling.State, sibling.Reason = stateWord(status), status.Reason
		}
	case latest != nil && latest.isRetried():
		sibling = Sibling{Cluster: target.Cluster, JobID: latest.Signals.Granted(), State: string(job.Failed)}
	case latest != nil && len(latest.Jobs) > 0:
		status := latest.Jobs[0]
		sibling.JobID, sibling.State, sibling.Reason = status.ID, string(job.Pending), status.Reason
		switch {
		case target.Out != "" && latest.Signals.Unfit() != "":
			sibling.State, sibling.Reason = Skipped, target.Out
		case latest.Withdrawn != "" && (len(latest.CancelSent) > 0 || len(latest.liveJobs()) == 0):
			sibling.State, sibling.Reason = string(job.Cancelled), latest.Withdrawn
		case latest.Withdrawn != "":
			sibling.Reason = "being cancelled: " + latest.Withdrawn
		case latest.Signals.Ready != "":
			sibling.Reason, sibling.AtGate = "at the gate", true
		}
		sibling = sibling.expecting(status)
	case latest != nil && latest.Submitting:
		sibling.State, sibling.Reason = Submitting, cmp.Or(target.Note, "sending the files and the job")
	case sibling.Reason != "":
	case !s.isOpen(index):
		sibling.State, sibling.Reason = Waiting, "the task is in another cluster's window"
	case target.Full:
		sibling.State, sibling.Reason = Waiting, "the cluster has max_queued of your jobs"
	case !s.Home.Open:
		sibling.State, sibling.Reason = Waiting, "home has a head start"
	default:
		sibling.State, sibling.Reason = Submitting, "connecting and copying files"
	}
	if trouble := s.trouble(index); trouble != sibling.Reason {
		sibling.Reason = joinTexts(trouble, sibling.Reason)
	}
	return sibling
}

func stateWord(status job.Status) string {
	if status.State == job.Unknown || status.State == job.Gone {
		return "unknown"
	}
	return string(status.State)
}

func (s State) trouble(target int) string {
	for _, effect := range slices.Sorted(maps.Keys(s.Troubles)) {
		if trouble := s.Troubles[effect]; trouble.Target == target {
			return trouble.Text
		}
	}
	return ""
}
