package main

import (
	"context"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// An answer is a cluster that prints the same whatever it is asked.
type answer string

func (a answer) Run(context.Context, remote.Command) (remote.Result, error) {
	return remote.Result{Stdout: []byte(a)}, nil
}

func FuzzReport(f *testing.F) {
	f.Add("7\x00running\x000\x00\x00\x00")
	f.Fuzz(func(t *testing.T, text string) {
		statuses, err := reportOn(t.Context(), backend.Cluster{Runner: answer(text)}, "report", []job.Handle{{ID: "7"}})
		if err == nil && statuses[0].State == job.Completed && !strings.Contains(text, "\x000\x00") {
			t.Errorf("%q says that the job completed", text)
		}
	})
}
