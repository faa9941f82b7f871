package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/crossover"
	"jobrace/shared/resources"
)

// A request is what the queue enforces for one job.
type request struct {
	gpus int
	// seconds is the time limit, or 0. signal goes to the script lead seconds before it.
	seconds int
	signal  string
	lead    int
	parked  bool
}

func (r request) words() []string {
	words := []string{strconv.Itoa(r.gpus), strconv.Itoa(r.seconds)}
	if r.signal != "" {
		words = append(words, r.signal, strconv.Itoa(r.lead))
	}
	return words
}

// checkFit refuses what one machine without Slurm cannot do, and else returns what the queue is to enforce.
// That is neither memory nor CPUs.
func checkFit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (request, error) {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return request{}, err
	}
	wanted, err := requestOf(submission)
	if err != nil {
		return request{}, backend.Refused(err)
	}
	if wanted.gpus == 0 {
		return wanted, nil
	}
	count, err := call(ctx, cluster, "count_gpus")
	if err != nil {
		return request{}, backend.Later(err)
	}
	if present, _ := strconv.Atoi(strings.TrimSpace(count)); present < wanted.gpus {
		err = backend.Refused(fmt.Errorf("it has too few GPUs: %d, and the job wants %d", present, wanted.gpus))
	}
	return wanted, err
}

func requestOf(submission backend.Submission) (request, error) {
	asked, err := resources.Read(submission)
	switch {
	case err != nil:
		return request{}, errors.New("a plain machine runs only Slurm jobs with one component")
	case len(submission.Options) > 0:
		return request{}, errors.New("a plain machine takes no options: remove them from the federation file")
	case resources.CallsSrun(submission.Job):
		return request{}, errors.New("the script calls srun, and a plain machine has no Slurm")
	}
	r := request{gpus: asked.GPUs, seconds: 60 * asked.Minutes, parked: asked.Parked}
	for _, extra := range asked.Extras {
		switch extra.Kind {
		case resources.SeveralNodes, resources.Deferred, resources.HomeOnly:
			return request{}, fmt.Errorf("a plain machine cannot honour %s", extra)
		}
		if extra.Name == "signal" {
			var warning resources.Warning
			// A plain machine has no steps to warn.
			if warning, err = resources.ReadWarning(extra.Value); warning.ToScript {
				r.signal, r.lead = warning.Signal, warning.Lead
			}
		}
	}
	return r, err
}

// picksGPUs reports whether a NAME=value pair would override the queue's choice.
func picksGPUs(pair string) bool {
	switch name, _, _ := strings.Cut(pair, "="); name {
	case "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL":
		return true
	}
	return false
}
