package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

func TestConformance(t *testing.T) {
	pool := remote.NewLocalPool(os.Environ())
	defer pool.Close()
	// Cancelled jobs may still be writing their last lines when the test ends, which t.TempDir would call an error.
	spool, err := os.MkdirTemp("", "jobrace-host-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(spool)
	backendtest.Suite{
		Program: backendtest.Build(t, "."),
		Cluster: backend.Cluster{Name: "box", Spool: spool, Slots: 2, Runner: pool},
		Offers:  []string{"Entering"},
	}.Run(t)
}

func TestWhatOneMachineCannotDoIsRefused(t *testing.T) {
	for _, c := range []struct {
		script  string
		option  job.Option
		asHome  bool
		refusal string
	}{
		{script: "srun ./solver", refusal: "srun"},
		{script: "# srun is not needed"},
		{option: job.Option{Name: "nodes", Value: "2"}, refusal: "--nodes=2"},
		{option: job.Option{Name: "nodes", Value: "1-4"}},
		{option: job.Option{Name: "hold", Bare: true}, asHome: true, refusal: "--hold"},
		{option: job.Option{Name: "hold", Bare: true}},
	} {
		submission := asking("")
		submission.Job.Script = []byte("#!/bin/sh\n" + c.script)
		submission.Job.Components[0].Options = job.Options{c.option}
		submission.AsHome = c.asHome
		_, err := checkFit(t.Context(), backend.Cluster{}, submission)
		refused := errors.Is(err, backend.ErrRefused) && strings.Contains(err.Error(), c.refusal)
		if c.refusal == "" && err != nil || c.refusal != "" && !refused {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestARunnerThatVanishedIsAFailure(t *testing.T) {
	if status := statusOf(job.Handle{}, "running", "", false); status.State != job.Failed || !status.Started {
		t.Errorf("status %+v", status)
	}
}
