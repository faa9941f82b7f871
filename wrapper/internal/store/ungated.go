package store

import (
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
)

// Ungated returns the record as that of a job that a remote home has queued with no gate. All that changes in its
// folders from since on, by home's clock, may be its work. An array then counts as one job.
func (r Record) Ungated(place placement.Placement, since time.Time) Record {
	r.Job.Array, r.Job.Task, r.ReadBack, r.MaySubmit = nil, nil, true, true
	r.Home = race.Home{
		Cluster: r.Home.Cluster,
		Status:  job.Status{Handle: job.Handle{Folder: place.AttemptFolder(r.Rules.Token + gate.Ungated)}},
		Place:   &place,
		Signals: gate.Signals{Start: gate.Began, StartedAt: since.UTC()},
	}
	return r
}

// AddOffspring gives a race to each of the jobs that has none. They are what the parent, which began at since, has
// submitted on its remote home. Calls must not overlap.
func (s Store) AddOffspring(parent Record, since time.Time, jobs []job.Status) error {
	// A scheduler's clock may lag its file server's.
	const slack = 2 * time.Minute
	active := s.activeByID()
	for _, status := range jobs {
		if _, hasRace := active[status.ID]; hasRace || status.SubmitTime < since.Add(-slack).Unix() {
			continue
		}
		child := parent
		child.SubmittedAt, child.Targets, child.Parents, child.Call = time.Now().UTC(), nil, nil, nil
		child.Rules.Token, child.Rules.HomeOut = NewToken(), false
		child.StaysHome = "job " + parent.Job.ID + " submitted it on " + parent.Home.Cluster
		// Its output comes with its other files.
		child.Job.ID, child.Job.Stdout, child.Job.Stderr = status.ID, job.DevNull, ""
		if _, err := s.Add(child.Ungated(*parent.Home.Place, since)); err != nil {
			return err
		}
	}
	return nil
}
