package main

import (
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/job"
)

func FuzzReport(f *testing.F) {
	f.Add("7\x00running\x000\x00\x00\x00")
	f.Fuzz(func(t *testing.T, text string) {
		cluster := backend.Cluster{Runner: backendtest.Answer(text)}
		statuses, err := reportOn(t.Context(), cluster, "report",
			[]job.Handle{{ID: "7"}})
		if err == nil && statuses[0].State == job.Completed && !strings.Contains(text, "\x000\x00") {
			t.Errorf("%q says that the job completed", text)
		}
	})
}
