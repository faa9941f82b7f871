package model

import (
	"cmp"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/race/drive"
)

// A sibling is a race's job on one cluster, and on a peer its gate.
type sibling struct {
	request
	racer   *racer
	account *account
	target  int

	status    job.Status
	signals   gate.Signals
	startedAt time.Duration
	// These say which effects are following it.
	polled, heard, outputWatched bool
}

func (s *sibling) submit() {
	s.request, s.status.State = s.racer.Jobs[s.racer.index].request(s.start), job.Pending
	s.account.cluster.Submissions++
	s.account.cluster.queue.add(&s.request)
}

func (s *sibling) start() {
	r := s.racer
	s.status.State, s.status.Started, s.startedAt = job.Running, true, r.now
	s.changed()
	switch {
	case s.target == race.AtHome:
		r.run(r.index, s.on, launch, func() { s.end(job.Completed) })
		s.showOutput()
	case s.signals.Start == gate.Never:
		r.after(launch, func() { s.end(job.Completed) })
	default:
		s.signals.Ready = s.status.ID
		s.ring()
	}
}

func (s *sibling) end(state job.State) {
	switch s.status.State {
	case job.Pending:
		s.account.cluster.queue.remove(&s.request)
	case job.Running:
		s.release()
		if s.target != race.AtHome && s.signals.Start != gate.Began {
			s.on.WastedStarts++
			s.on.Wasted += float64(s.cpus) * (s.racer.now - s.startedAt).Seconds()
		}
	default:
		return
	}
	s.status.State, s.status.Parked = state, false
	s.changed()
}

func (s *sibling) setParked(parked bool) job.Status {
	if q := s.account.cluster.queue; s.status.State == job.Pending && s.status.Parked != parked {
		if s.status.Parked = parked; parked {
			q.remove(&s.request)
		} else {
			q.add(&s.request)
		}
	}
	return s.status
}

func (s *sibling) grant() race.Event {
	if r := s.racer; s.signals.Verdict == "" {
		s.signals.Verdict, s.signals.Start = gate.Go(s.status.ID), gate.Began
		r.run(r.index, s.on, 0, func() {
			s.signals.Runs = 1
			s.end(job.Completed)
			s.ring()
		})
	}
	return s.signalled()
}

func (s *sibling) seal() race.Event {
	s.signals.Verdict, s.signals.Start = cmp.Or(s.signals.Verdict, gate.Lose), cmp.Or(s.signals.Start, gate.Never)
	if s.signals.Start == gate.Never && s.status.State == job.Running {
		s.end(job.Completed)
	}
	return s.signalled()
}

func (s *sibling) signalled() race.Event {
	return race.Signalled{Folder: s.status.Folder, Signals: s.signals}
}

func (s *sibling) ring() {
	s.account.after(s.account.bellDelay(), func() {
		s.account.stirredAt = s.account.now
		if s.heard {
			s.racer.post(drive.Message{Event: s.signalled()})
		}
	})
}

func (s *sibling) showOutput() {
	if s.outputWatched && s.status.Started {
		s.account.prompt(s)
	}
}

func (s *sibling) changed() {
	if s.polled {
		s.account.atNextPoll(s)
	}
}

func (s *sibling) report() {
	if s.polled {
		s.racer.post(drive.Message{Event: race.Reported{Target: s.target, Status: s.status, AsOf: s.racer.Now()}})
	}
}
