package main

import (
	"strings"
	"testing"

	"jobrace/shared/condor"
	"jobrace/shared/job"
)

func FuzzStates(f *testing.F) {
	f.Add("005 (007.000.000) Job terminated.\n\t(1) Normal termination (return value 0)\n...\n")
	f.Add("012 (007.000.000)\n...\n")
	f.Add("JobStatus = 4\nExitCode = 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if readJournal(text, "7.0").State.Ended() && (!strings.Contains(text, " (007.000.") || !strings.Contains(text, "\n...\n")) {
			t.Errorf("the journal %q ends the job", text)
		}
		for _, ad := range condor.ParseAds(text) {
			if statusOf(ad).State.Ended() && !ad.Has("JobStatus") && !ad.Has("IsNoopJob") {
				t.Errorf("the ad %v ends the job", ad)
			}
		}
	})
}

func FuzzAmounts(f *testing.F) {
	f.Add("4G")
	f.Add("gpu:a100:2")
	f.Add("9000000000T")
	f.Add("gpu:-1")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := mebibytes(text); err == nil && size < 1 {
			t.Errorf("%q is %d MiB", text, size)
		}
		var r request
		if err := r.readGPUs(job.Option{Name: "gres", Value: text}); err == nil && r.gpus < 0 {
			t.Errorf("%q is %d GPUs", text, r.gpus)
		}
	})
}
