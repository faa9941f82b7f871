package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

var callsSrun = regexp.MustCompile(`(?m)^[^#\n]*\bsrun\s`)

// checkFit refuses what one machine without Slurm cannot do. Memory and CPUs are not enforced.
func checkFit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) error {
	j := submission.Job
	switch {
	case j.Dialect != job.Slurm || len(j.Components) != 1:
		return backend.Refused(errors.New("a plain machine runs only Slurm jobs with one component"))
	case len(submission.Options) > 0:
		return backend.Refused(errors.New("a plain machine takes no options: remove them from the federation file"))
	case callsSrun.Match(j.Script):
		return backend.Refused(errors.New("the script calls srun, and a plain machine has no Slurm"))
	}
	for _, option := range sbatch.Drop(j.Components[0].Options, submission.Drop) {
		spec, _ := sbatch.Lookup(option.Name)
		least, _, _ := strings.Cut(option.Value, "-")
		timed := submission.AsHome && spec.Class == sbatch.Timing && !isParking(option)
		if timed || spec.Class == sbatch.StaysHome || option.Name == "nodes" && least != "1" {
			return backend.Refused(fmt.Errorf("a plain machine cannot honour %s", sbatch.Word(option)))
		}
	}
	wanted, err := requestOf(submission)
	if err != nil {
		return backend.Refused(err)
	}
	if wanted.gpus == 0 {
		return nil
	}
	count, err := call(ctx, cluster, "count_gpus")
	if err != nil {
		return backend.Later(err)
	}
	if present, _ := strconv.Atoi(strings.TrimSpace(count)); present < wanted.gpus {
		return backend.Refused(fmt.Errorf("it has too few GPUs: %d, and the job wants %d", present, wanted.gpus))
	}
	return nil
}

func isParking(option job.Option) bool {
	return option.Name == "begin" && option.Value == sbatch.ParkingTime
}

func startsParked(submission backend.Submission) bool {
	begin, _ := submission.Job.Components[0].Options.Get("begin")
	return submission.AsHome && begin == sbatch.ParkingTime
}

// slurmVariables returns those that scripts commonly read. The queue itself sets SLURM_JOB_ID.
func slurmVariables(j job.Job) []string {
	env := []string{"SLURM_JOB_NAME=" + j.Name, "SLURM_SUBMIT_DIR=" + j.SubmitDir, "SLURM_JOB_NUM_NODES=1"}
	for option, variable := range map[string]string{"cpus-per-task": "SLURM_CPUS_PER_TASK", "ntasks": "SLURM_NTASKS"} {
		if value, set := j.Components[0].Options.Get(option); set && !j.Components[0].Defaults.Has(option) {
			env = append(env, variable+"="+value)
		}
	}
	return env
}
