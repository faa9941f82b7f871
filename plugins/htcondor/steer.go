package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

// command gives the jobs that meet a condition to one of HTCondor's tools, and reports whether that succeeded.
// The tools fail alike when the schedd is down and when no job matches, so a failure is judged by asking:
// it counts only if a job is still in the queue and has not reached the goal.
func (h *htcondor) command(
	ctx context.Context,
	cluster backend.Cluster,
	jobs []job.Handle,
	condition string,
	words []string,
	reached func(job.Status) bool,
) error {
	groups, err := h.bySchedd(ctx, cluster, jobs)
	if err != nil {
		return err
	}
	var script strings.Builder
	for _, g := range groups {
		for batch := range slices.Chunk(g.jobs, batchSize) {
			selection := []string{"-constraint", constraint(batch...) + " && " + condition}
			script.WriteString(at(g.schedd, slices.Concat(words[:1], selection, words[1:])...))
			script.WriteString(" >&2 || failed=1\n")
		}
	}
	result, err := tools.Run(ctx, cluster, "failed=\n"+script.String()+`[ "$failed" ] || echo done`)
	if err != nil || string(result.Stdout) == "done\n" {
		return err
	}
	ads, _, err := queued(ctx, cluster, groups, "-attributes", statusAttributes)
	for _, ad := range ads {
		if ad != nil && !statusOf(ad).State.Ended() && !reached(statusOf(ad)) {
			return fmt.Errorf("%s: %s", words[0], result.Complaint())
		}
	}
	return err
}

const notEnded = "JobStatus != 3 && IsNoopJob =!= true"

func never(job.Status) bool { return false }

func (h *htcondor) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	return h.command(ctx, cluster, jobs, notEnded, []string{"condor_rm"}, never)
}

// Steer takes Slurm's verbs, of which HTCondor has those for holds and restarts, and its own edit.
func (h *htcondor) Steer(ctx context.Context, cluster backend.Cluster, handle job.Handle, order job.Order) error {
	jobs := []job.Handle{handle}
	switch order.Verb {
	case "hold", "uhold", "requeuehold":
		words := []string{"condor_hold"}
		for _, arg := range order.Args {
			if reason, found := strings.CutPrefix(arg, "Reason="); found {
				words = append(words, "-reason", reason)
			}
		}
		return h.command(ctx, cluster, jobs, notEnded+" && JobStatus != 5", words,
			func(s job.Status) bool { return s.Held })
	case "release":
		return h.command(ctx, cluster, jobs, "JobStatus == 5", []string{"condor_release"},
			func(s job.Status) bool { return !s.Held })
	case "edit":
		return h.edit(ctx, cluster, handle, notEnded, order.Args, never)
	case "requeue":
		return h.command(ctx, cluster, jobs, "JobStatus == 2", []string{"condor_vacate_job"}, func(s job.Status) bool {
			return s.State == job.Pending
		})
	}
	return backend.Refused(errors.New("a job on an HTCondor pool can only be held, released, requeued or cancelled"))
}
