package slurm

import (
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// Await carries out --race-wait and --wait.
func (f *Frontend) Await(races []store.Race) int {
	if f.WaitsForStart() {
		if status := f.awaitStart(races[0]); status != 0 {
			return status
		}
	}
	switch {
	case !f.Request.Has("wait"):
		return 0
	case len(races) > 0:
		return f.awaitEnd(races[0])
	case f.running != nil:
		return f.running.finish()
	}
	return 0
}

// awaitEnd trusts the real command about a job that ran at home. About a placeholder it would say 0.
func (f *Frontend) awaitEnd(r store.Race) int {
	var exited chan struct{}
	if f.running != nil {
		exited = f.running.Done
	}
	for realEnded := false; ; {
		select {
		case <-exited:
			exited, realEnded = nil, true
			_ = f.Store.AskToLook(store.ThisCluster)
		default:
		}
		isPlain := f.running != nil && !f.Prepared.Rules.HomeOut && !hasLeftHome(r)
		if realEnded && isPlain {
			return f.running.finish()
		}
		summary, err := submit.Follow(f.Store, r)
		switch {
		case err != nil:
			return ui.Fail(err)
		case !summary.Ended() || isPlain:
			continue
		case f.running != nil:
			f.running.Kill()
		}
		if there, onPeer := r.PeerJob(); onPeer && there.Signal != 0 {
			return 1
		}
		return waitStatus(summary)
	}
}

// hasLeftHome reports whether a peer holds the job, or may have run one of its tasks.
func hasLeftHome(r store.Race) bool {
	claims, _ := r.Claims()
	array := r.Array()
	return len(claims) > 0 && claims[len(claims)-1].Target != race.AtHome || array != nil && array.Dealt
}

// waitStatus is what sbatch --wait exits with.
func waitStatus(summary race.Summary) int {
	switch {
	case summary.State == string(job.Completed) || summary.State == string(job.Cancelled) && summary.Winner == "":
		return 0
	case summary.State == string(job.Failed) && summary.ExitCode != nil && *summary.ExitCode != 0:
		return *summary.ExitCode
	}
	return 1
}
