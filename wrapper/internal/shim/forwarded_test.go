package shim

import (
	"fmt"
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestWhatACallFromAPeerAsksFor(t *testing.T) {
	env := strings.Fields("LD_PRELOAD=x PATH=/x SLURM_CONF=x SBATCH_X=a SQUEUE_SORT=i JOBRACE=off JOBRACE_CONFIG=x")
	// The parent is the task 12_7, whose SLURM_JOB_ID is 1200000019.
	for typed, want := range map[string]string{
		"sbatch a.sh afterok:1200000019":  "a.sh afterok:1200000019 [SBATCH_X=a JOBRACE=off] submits waits",
		"sbatch -d afterok:1200000019 a":  "-d afterok:1200000019 a [SBATCH_X=a JOBRACE=off] submits waits follows",
		"sbatch -dafterok:12_7?after:3 a": "-dafterok:12_7?after:3 a [SBATCH_X=a JOBRACE=off] submits",
		"sbatch -W a.sh":                  "-W a.sh [SBATCH_X=a JOBRACE=off] submits lasts",
		"sbatch --site-option a.sh":       "--site-option a.sh [SBATCH_X=a JOBRACE=off] submits",
		"sbatch --test-only a.sh":         "--test-only a.sh [SBATCH_X=a JOBRACE=off]",
		"squeue -j 1200000019,13":         "-j 12_7,13 [SQUEUE_SORT=i] lasts",
		"bash -c true":                    `a job on a peer cannot run "bash" at home`,
		"srun true":                       `a job on a peer cannot run "srun" at home`,
		"condor_submit a":                 `a job on a peer cannot run "condor_submit" at home`,
	} {
		words := strings.Fields(typed)
		r, err := ReadForwarded(words[0], words[1:], []byte("#!/bin/sh\n"), env, job.Job{ID: "12_7"})
		got := fmt.Sprint(strings.Join(r.Args, " "), " ", r.Settings)
		for i, holds := range []bool{r.Submits, r.Lasts, r.CanWait, r.Follows} {
			if holds {
				got += []string{" submits", " lasts", " waits", " follows"}[i]
			}
		}
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", typed, got, want)
		}
	}
}
