package main

import (
	"errors"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
)

// The conformance suite runs against real Slurm, in contrib/e2e.

func TestTranslate(t *testing.T) {
	type names = map[string]string
	for _, c := range []struct {
		args string
		with backend.Submission
		want string
	}{
		{args: "-A a -q q -t 5 -o x --mail-type=END -d afterok:1 -H -x n1 --parsable", want: "--time=5"},
		{args: "--export=A=secret,B", want: "--export=A,B"},
		{args: "--mem 1G -c 2", with: backend.Submission{Drop: []string{"mem", "c"}}},
		{
			args: "--mem 1G -t 5",
			with: backend.Submission{Options: []string{"--mem-per-cpu=1", "-t", "9", "--site=x"}},
			want: "--mem-per-cpu=1 -t 9 --site=x",
		},
		{with: backend.Submission{Options: []string{"--output=x"}}, want: "refused: --output cannot be among"},

		{with: backend.Submission{Drop: []string{"memm"}}, want: "refused: its `drop` names \"memm\""},

		{
			args: "-p odd --mem 1G",
			with: backend.Submission{Options: []string{"--site", "x", "-pbatch", "--mem-per-cpu=1"}},
			want: "--site x -pbatch --mem-per-cpu=1",
		},
		{with: backend.Submission{Options: []string{"--site", "x", "--wait"}}, want: "refused: --wait cannot be among"},
		{args: "-p main"},
		{args: "-p shared,main,odd", want: "--partition=shared"},
		{args: "-p odd", want: "refused: it has no partition odd"},
		{args: "-p odd", with: backend.Submission{Options: []string{"-pbatch"}}, want: "-pbatch"},
		{with: backend.Submission{Partitions: names{"main": "batch"}}, want: "--partition=batch"},
		{
			args: "-p a,b,shared",
			with: backend.Submission{Partitions: names{"a": "x", "*": "y"}},
			want: "--partition=x,y",
		},

		{
			args: "--gres=gpu:a100:2,mygpu:a100:1,gpu:1 -G a100:2 --tres-per-task=cpu=1,gres/gpu:a100=1",
			with: backend.Submission{GPUs: names{"a100": "nv"}},
			want: "--gres=gpu:nv:2,mygpu:a100:1,gpu:1 --gpus=nv:2 --tres-per-task=cpu=1,gres/gpu:nv=1",
		},
		{
			args: "--gres=gpu:a100:2 --gpus-per-node=a100:2",
			with: backend.Submission{GPUs: names{"a100": ""}},
			want: "--gres=gpu:2 --gpus-per-node=2",
		},
	} {
		c.with.Job = sbatch.Resolve(sbatch.ParseArgs(strings.Fields(c.args)), []byte("#!/bin/sh\n"),
			sbatch.Caller{Dir: "/"}).Job
		c.with.Job.DefaultQueue = "main"
		words, err := translate(c.with, site{partitions: []string{"batch", "shared"}})
		if err != nil {
			if !strings.HasPrefix("refused: "+err.Error(), c.want) || c.want == "" {
				t.Errorf("%s: %v", c.args, err)
			}
		} else if got := strings.Join(words[0][1:], " "); got != c.want || words[0][0] != "--job-name=sbatch" {
			t.Errorf("%s gave %q, want %q", c.args, words, c.want)
		}
	}
}

func TestASiblingIsPinnedToItsMemberOfAFederation(t *testing.T) {
	j := sbatch.Resolve(sbatch.ParseArgs(nil), []byte("#!/bin/sh\n"), sbatch.Caller{Dir: "/"}).Job
	for options, want := range map[string]string{
		"":                "--clusters=alpha",
		"-M alpha":        "-M alpha",
		"--clusters=beta": "",
		"-Malpha,beta":    "",
	} {
		submission := backend.Submission{Attempt: gate.Attempt{Job: j}, Options: strings.Fields(options)}
		words, err := translate(submission, site{member: "alpha"})
		if (err != nil) != (want == "") || err == nil && strings.Join(words[0][1:], " ") != want {
			t.Errorf("%q gave %q, %v; want %q", options, words, err, want)
		}
	}
}

func TestStatesAreReadWithCare(t *testing.T) {
	for text, want := range map[string]job.State{
		"": job.Unknown, "INVENTED": job.Unknown, "CO+": job.Unknown,
		"CONFIGURING": job.Running, "COMPLETING": job.Running,
		"SUSPENDED": job.Running, "CANCELLED by 1000": job.Cancelled,
		"CANCELLED+": job.Cancelled, "OUT_OF_ME+": job.Failed,
	} {
		if got, _ := parseState(text); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
	for _, answer := range []string{"", "1700000000\n", "1700000000\nslurm is down for maintenance\n"} {
		if _, err := parseQueue(answer); err == nil {
			t.Errorf("%q was taken for an empty queue", answer)
		}
	}
}

func TestALaggingClockDoesNotMakeAJobDeferred(t *testing.T) {
	if status := (row{state: "PENDING", submitted: 100, begins: 100}).status(90); !status.Eligible() {
		t.Errorf("status %+v", status)
	}
}

func TestFailuresOfSbatchAreClassed(t *testing.T) {
	for complaint, want := range map[string]error{
		"sbatch: error: Batch job submission failed: Socket timed out on send/recv operation": nil,
		"": nil,
		"sbatch: error: QOSMaxSubmitJobPerUserLimit\n" +
			"sbatch: error: Job violates accounting/QOS policy": backend.ErrLater,
		"sbatch: error: Unable to contact slurm controller (connect failure)":       backend.ErrLater,
		"sbatch: error: Invalid account or account/partition combination specified": backend.ErrRefused,
	} {
		err := tools.Classify(remote.Result{Status: 1, Stderr: []byte(complaint)})
		if errors.Is(err, backend.ErrLater) != errors.Is(want, backend.ErrLater) ||
			errors.Is(err, backend.ErrRefused) != errors.Is(want, backend.ErrRefused) {
			t.Errorf("%q is not %v", complaint, want)
		}
	}
}
