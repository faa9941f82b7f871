package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// A request is what the queue enforces for one job.
type request struct {
	gpus int
	// seconds is the time limit, or 0. signal goes to the script lead seconds before it.
	seconds int
	signal  string
	lead    int
}

func (r request) words() []string {
	words := []string{strconv.Itoa(r.gpus), strconv.Itoa(r.seconds)}
	if r.signal != "" {
		words = append(words, r.signal, strconv.Itoa(r.lead))
	}
	return words
}

var signalOption = regexp.MustCompile(`(?i)^(?:([RB]+):)?(\w+)(?:@(\d{1,5}))?$`)

func requestOf(submission backend.Submission) (request, error) {
	options := sbatch.Drop(submission.Job.Components[0].Options, submission.Drop)
	r := request{gpus: gpusIn(options)}
	limit, _ := options.Get("time")
	minutes, _ := sbatch.Minutes(limit)
	r.seconds = 60 * minutes
	text, asked := options.Get("signal")
	match := signalOption.FindStringSubmatch(strings.ToUpper(text))
	switch {
	case !asked:
	case match == nil:
		return r, fmt.Errorf("--signal=%s is not of the form [B:]SIGNAL[@SECONDS]", text)
	case strings.Contains(match[1], "B"):
		// Without B, Slurm signals only job steps, and a plain machine has none.
		r.signal = match[2]
		r.lead, _ = strconv.Atoi(cmp.Or(match[3], "60"))
	}
	return r, nil
}

// gpusIn counts the GPUs for a job's one node.
func gpusIn(options job.Options) int {
	count := func(name string) int {
		value, _ := options.Get(name)
		return gpusInList(value, name == "gres")
	}
	tasks := max(count("ntasks"), count("ntasks-per-node"), 1)
	sockets := max(count("sockets-per-node"), 1)
	return max(count("gres"), count("gpus"), count("gpus-per-node"),
		count("gpus-per-task")*tasks, count("gpus-per-socket")*sockets)
}

// gpusInList reads lists such as a100:2,v100:1, or for gres, gpu:a100:2,tmp:10G. An item without a number is one.
func gpusInList(list string, isGres bool) (sum int) {
	for item := range strings.SplitSeq(list, ",") {
		fields := strings.Split(strings.TrimPrefix(strings.TrimPrefix(item, "gres:"), "gres/"), ":")
		if item == "" || isGres && fields[0] != "gpu" {
			continue
		}
		n, err := strconv.ParseUint(fields[len(fields)-1], 10, 15)
		if err != nil {
			n = 1
		}
		sum += int(n)
	}
	return sum
}

// picksGPUs reports whether a NAME=value pair would override the queue's choice.
func picksGPUs(pair string) bool {
	switch name, _, _ := strings.Cut(pair, "="); name {
	case "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL":
		return true
	}
	return false
}
