package main

import (
	"slices"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

func FuzzQueue(f *testing.F) {
	f.Add("100\n" + strings.ReplaceAll("JOBID|||||||||||||||||\n"+
		"8|7_[1-9:2%2]|7|N/A|PENDING|None|1|0|(null)|1|1|0:0||0|0|NA|/j|\n", "|", separator))
	f.Add("7|COMPLETED|0:0|n1|1|2")
	f.Add("1\nJobId=8 ArrayJobId=7 ArrayTaskId=1-3 JobName=a UserId=u JobState=FAILED ExitCode=1:0 NumCPUs=1")
	f.Fuzz(func(t *testing.T, text string) {
		cluster := backend.Cluster{Runner: backendtest.Answer(text)}
		if _, err := parseQueue(text); err == nil && !strings.Contains(text, "JOBID") {
			t.Errorf("%q passes for a queue", text)
		}
		queued, _ := parseQueue(text)
		array, _ := readArray(t.Context(), cluster, "7")
		accounts, _ := readAccounts(t.Context(), cluster, []string{"7"})
		for _, status := range []job.Status{
			queued.status(job.Handle{ID: "7"}), array.status(job.Handle{ID: "7"}), combine(accounts["7"], 0),
		} {
			if status.State == job.Completed && !strings.Contains(text, "COMPLETE") {
				t.Errorf("%q says that the job completed", text)
			}
		}
	})
}

func FuzzSurvey(f *testing.F) {
	f.Add("version|slurm 24.11\npartition|a*|1-00:00:00|gpu:a100:2\naccount|lab|5||q\npartition:a* 0 10\n")
	f.Add("partition|a|200000-0")
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range parseSurvey(text).Partitions {
			if p.MaxTime < 0 {
				t.Errorf("%q gave %+v", text, p)
			}
		}
		list, _ := new(siteCache).get(t.Context(), backend.Cluster{Runner: backendtest.Answer(text)})
		if list.defaultPartition != "" && !slices.Contains(list.partitions, list.defaultPartition) {
			t.Errorf("%q gave %+v", text, list)
		}
	})
}

func FuzzTranslate(f *testing.F) {
	f.Add("--gres=gpu:a100:2 -p a,b -t 5 --export=A=1 : -G a100:1", "--site x -t 9")
	f.Add("-o out", "--site x --array=1-2")
	f.Fuzz(func(t *testing.T, args, options string) {
		submission := backend.Submission{
			Options:    strings.Fields(options),
			Partitions: map[string]string{"a": "x"},
			GPUs:       map[string]string{"a100": ""},
		}
		submission.Job = sbatch.Resolve(sbatch.ParseArgs(strings.Fields(args)), []byte("#!/bin/sh\n"),
			sbatch.Caller{Dir: "/", User: func() string { return "ada" }}).Job
		components, err := translate(submission, site{partitions: []string{"b"}})
		if err != nil {
			return
		}
		for _, words := range components {
			line := sbatch.ParseArgs(words)
			forbidden := []string{"output", "chdir", "array", "wrap", "wait"}
			if len(line.Components) > 1 || slices.ContainsFunc(forbidden, line.Has) {
				t.Errorf("%q with %q gets round the gate: %q", args, options, words)
			}
		}
	})
}

func FuzzGPUTypes(f *testing.F) {
	f.Add("gpu:a100:2,gres/gpu:a100=1,mygpu:a100,a100:2")
	f.Fuzz(func(t *testing.T, value string) {
		for _, name := range []string{"gres", "gpus"} {
			there := mapGPUs(job.Option{Name: name, Value: value}, map[string]string{"a100": "nv"})
			back := mapGPUs(job.Option{Name: name, Value: there}, map[string]string{"nv": "a100"})
			if back != value && !strings.Contains(value, "nv") {
				t.Errorf("--%s=%q became %q, and then %q", name, value, there, back)
			}
		}
	})
}
