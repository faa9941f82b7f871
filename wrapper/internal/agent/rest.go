package agent

import (
	"errors"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// noteRuns tells the store of the runs that have ended with a step. One that was cancelled says nothing either way.
func (r *runner) noteRuns(before, after race.State) {
	run, ended := runIn(after)
	if after.Array != nil {
		run, ended = tasksEndedAtHome(before, after)
	} else if earlier, _ := runIn(before); earlier == run {
		return
	}
	if !ended {
		return
	}
	whole, err := r.files.WholeJob(r.record())
	if err == nil {
		run.ID, run.Kind = r.record().Job.ID, store.KindOf(whole)
		err = r.agent.store.NoteRun(run, time.Now())
	}
	if err != nil {
		r.log.Warn("cannot note how the job ended", "error", err)
	}
}

// runIn takes a gate's word before its scheduler's, by when the next job would have begun in the same place.
func runIn(state race.State) (run store.Run, ended bool) {
	const killed = 128
	run = store.Run{Cluster: state.Home.Cluster, AtHome: true}
	status, exited := state.Home.Status, false
	if winner := state.Winner(); winner != nil {
		run = store.Run{Cluster: state.Targets[winner.Target].Cluster, Failed: winner.Signals.ExitCode != 0}
		status = winner.Runner()
		exited = winner.Signals.Runs > 0 && (winner.Signals.ExitCode < killed && run.Failed || status.State == job.Gone)
	} else if !status.Started {
		return store.Run{}, false
	}
	switch {
	case state.Cancelled || status.State == job.Cancelled:
	case status.State == job.Completed || status.State == job.Failed:
		run.Failed = status.State == job.Failed
		return run, true
	case exited:
		return run, true
	}
	return store.Run{}, false
}

// tasksEndedAtHome sums up the tasks that have had no race of their own. A success among them is what counts.
func tasksEndedAtHome(before, after race.State) (run store.Run, ended bool) {
	if after.Array.Ended[after.Home.Cluster] == before.Array.Ended[after.Home.Cluster] {
		return run, false
	}
	fresh := after.Array.Over.Without(before.Array.Taken).Without(after.Array.Cancelled)
	run = store.Run{Cluster: after.Home.Cluster, AtHome: true, Failed: fresh.Without(after.Array.Failed).IsZero()}
	return run, !fresh.IsZero()
}

// resting returns why the target's cluster is to be left alone for now.
func (op *errand) resting() error {
	record := op.runner.record()
	st, cluster, homeOut := op.runner.agent.store, op.cluster().Name, record.Rules.HomeOut
	why := st.Absence(cluster, homeOut, time.Now())
	if whole, err := op.runner.files.WholeJob(record); err == nil && why == "" && !homeOut {
		why = st.RestingFrom(cluster, store.KindOf(whole), time.Now())
	}
	if why != "" {
		return errors.New(why)
	}
	return nil
}
