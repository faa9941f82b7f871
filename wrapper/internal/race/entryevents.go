package race

import (
	"fmt"
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
)

// ClusterFull says that the target's cluster has max_queued of the user's siblings already.
type ClusterFull struct{ Target int }

func (e ClusterFull) apply(s *State, _ time.Time) { s.Targets[e.Target].Full = true }

// Prepared says that the target's cluster can take the job and has its files.
type Prepared struct {
	Target int
	Place  placement.Placement
}

func (e Prepared) apply(s *State, now time.Time) {
	if !s.mayEnter(e.Target, now) {
		return
	}
	target := &s.Targets[e.Target]
	target.Tries++
	target.Full = false
	// Two agents, or one whose state was lost, count the same tries. The time keeps each out of the other's folder.
	name := fmt.Sprintf("%s.%d.%d-%07x", s.Rules.Token, e.Target, target.Tries, now.UnixMicro()&(1<<28-1))
	folder := e.Place.AttemptFolder(name)
	s.Attempts = append(s.Attempts, Attempt{Target: e.Target, Folder: folder, Place: &e.Place, Submitting: true})
}

// EntryFailed says that the target could not be entered, for now or for good.
type EntryFailed struct {
	Target int
	Reason string
	Final  bool
}

func (e EntryFailed) apply(s *State, now time.Time) {
	s.Targets[e.Target].setBack(e.Reason, e.Final, now)
}

// A Failure classes a submission that returned no id.
type Failure int

// The failures.
const (
	AnswerLost Failure = iota
	TryLater
	Refused
)

// Submitted ends a submission: with an id, or else with a failure and its reason.
type Submitted struct {
	Folder, Job string
	Failure     Failure
	Reason      string
}

func (e Submitted) apply(s *State, now time.Time) {
	a := s.Attempt(e.Folder)
	if a == nil || !a.Submitting {
		return
	}
	a.Submitting = false
	switch {
	case e.Job != "":
		a.learnOf(e.Job)
		s.Targets[a.Target].Note = ""
	case len(a.Jobs) > 0:
		// Its gate has spoken already.
	case e.Failure == AnswerLost:
		a.Unsure = true
		s.Targets[a.Target].Note = e.Reason
	default:
		s.giveUp(a, quoted.about(e.Reason), e.Failure == Refused, now)
		// A refusal is still checked against the queue: a site's wrapper may fail after it has submitted.
		a.Clear = e.Failure == TryLater
		s.Targets[a.Target].Limited = a.Clear
	}
}

// Found lists the jobs that the queue holds for an attempt, in answer to a search.
type Found struct {
	Search Search
	Jobs   []job.Status
}

func (e Found) apply(s *State, now time.Time) {
	a := s.Attempt(e.Search.Folder)
	if a == nil {
		return
	}
	known := len(a.Jobs)
	for _, status := range e.Jobs {
		a.note(status)
	}
	if a.Missing && a.sealed() && len(a.Jobs) > known {
		// A slow submission has made the folder since. It has to be sealed before its job is cancelled.
		a.Missing, a.Signals.Start = false, ""
	}
	a.Unsure = a.Unsure && len(a.Jobs) == 0
	if !a.closing(s) {
		if note := s.Targets[a.Target].Note; a.Unsure && note != "" {
			s.giveUp(a, quoted.about(note), false, now)
		} else if a.Unsure {
			s.giveUp(a, interrupted, false, now)
		}
		return
	}
	if e.Search != a.closingSearch() || now.Before(a.SearchAt) {
		// It answers an earlier search. It must not use up a later one, or hide a job that came since.
		return
	}
	// A search finds jobs by their folder, which a site's wrapper can hide. Those known by id were cancelled by id.
	for i, known := range a.Jobs {
		listed := slices.ContainsFunc(e.Jobs, func(status job.Status) bool { return status.ID == known.ID })
		if !listed && !known.State.Ended() && slices.Contains(a.CancelSent, known.ID) {
			a.Jobs[i].State = job.Cancelled
		}
	}
	a.Searches++
	switch {
	case len(a.liveJobs()) > 0:
		// A job that is ending takes a moment. One that is still there after that is cancelled again.
		if a.Searches > 1 {
			a.CancelSent = nil
		}
		a.SearchAt = now.Add(backoff(time.Second, a.Searches-1))
	case a.mayYetBeAccepted():
		a.SearchAt = now.Add(lateSearches[a.Searches-1])
	default:
		a.Clear = true
	}
}

func (a *Attempt) mayYetBeAccepted() bool { return a.Unsure && a.Searches <= len(lateSearches) }
