package slurmcmd

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
)

// A pendingJob is a job, a component or a task of the user's, as home's queue really has it.
type pendingJob struct {
	name       string
	mark       sbatch.Mark
	dependency sbatch.Dependency
}

func (q Queue) listPending() (jobs []pendingJob, err error) {
	defer withoutPreferences()()
	format := "--Format=JobArrayID:|,DelayBoot:|,Dependency:|"
	words := []string{"--all", "--array", "--noheader", "--states=PENDING", "--user=" + strconv.Itoa(q.UID), format}
	listing, err := q.Query("squeue", words)
	for line := range strings.Lines(listing) {
		if f := strings.Split(line, "|"); len(f) == 4 {
			jobs = append(jobs, pendingJob{f[0], sbatch.ParseMark(f[1]), sbatch.ParseDependency(f[2])})
		}
	}
	return jobs, err
}

// withoutPreferences keeps the user's variables out of a query of the shim's own, until restore is called.
func withoutPreferences() (restore func()) {
	saved := map[string]string{}
	for name, value := range job.Variables(os.Environ()...) {
		if strings.HasPrefix(name, "SQUEUE_") || name == "SLURM_CLUSTERS" {
			saved[name] = value
			_ = os.Unsetenv(name)
		}
	}
	return func() {
		for name, value := range saved {
			_ = os.Setenv(name, value)
		}
	}
}

// ownHolds returns the jobs that jobrace has put on hold and that have no peer job: they wait for a peer to start them.
// It asks home only if there can be any.
func (c command) ownHolds(ids []string, peerJobs map[string]store.PeerJob) (names []string) {
	waits := func(r store.Race) bool { return peerJobs[r.ID()].ID == "" }
	if !slices.ContainsFunc(c.Store.ParkedRaces(ids), waits) {
		return nil
	}
	pending, _ := c.listPending()
	named := job.Select(ids)
	for _, j := range pending {
		id := slurmview.JobID(j.name)
		if j.mark.OwnsHold() && j.mark != sbatch.Succeeded && named.Touches(id) && peerJobs[id].ID == "" {
			names = append(names, id)
		}
	}
	return slices.Compact(names)
}

// handOverHolds makes jobrace's holds on these jobs the user's, which Slurm cannot tell from them.
func (c command) handOverHolds(ids []string) (status int) {
	// One argument may be only so long.
	for some := range slices.Chunk(c.ownHolds(ids, nil), 5000) {
		status = max(status, c.runReal([]string{"update", "JobId=" + strings.Join(some, ","), "DelayBoot=0"}))
	}
	return status
}
