package race

import (
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
)

// A Run is a job with a gate, whose files are not the submitter's own: a peer's sibling, or a remote home's job.
type Run struct {
	Where
	// Place is nil for an attempt that is known only from its claim.
	Place   *placement.Placement
	Signals gate.Signals
	Status  job.Status
}

// Run returns the job that an effect is about.
func (s State) Run(where Where) Run {
	if where.Target == AtHome {
		return s.Home.run()
	}
	return s.Attempt(where.Folder).run()
}

func (h *Home) where() Where { return Where{Target: AtHome, Folder: h.Status.Folder} }

func (h *Home) run() Run { return Run{h.where(), h.Place, h.Signals, h.Status} }

func (a *Attempt) where() Where { return Where{Target: a.Target, Folder: a.Folder} }

func (a *Attempt) run() Run { return Run{a.where(), a.Place, a.Signals, a.Runner()} }

// planRun follows a job's output, and asks its scheduler about whatever its gate has told first.
// It reports whether it asks.
func (p *planner) planRun(run Run, ask bool) bool {
	if run.Signals.Start == gate.Began {
		p.add(Follow{run.Where})
	}
	if run.hasCalled() {
		p.add(Serve{run.Where})
	}
	switch {
	case !ask:
		return false
	case run.Signals.News() > 0:
		p.add(Look{Where: run.Where, For: forChange, Changes: run.Signals.News()})
	case run.Signals.Start != "" && !run.Status.Started:
		p.add(Look{Where: run.Where, For: forStart})
	default:
		return false
	}
	return true
}
