package main

import (
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// asking returns a submission with options such as "time=5 gpus=2".
func asking(words string) backend.Submission {
	var options job.Options
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		options = append(options, job.Option{Name: name, Value: value})
	}
	j := job.Job{ID: "7", Dialect: job.Slurm, Components: []job.Component{{Options: options}}}
	return backend.Submission{Attempt: gate.Attempt{Job: j}}
}

func TestWhatAJobAsksFor(t *testing.T) {
	for options, want := range map[string]request{
		"gres=gpu": {gpus: 1}, "gres=tmp:0,gpu:a100:10": {gpus: 10}, "gpus-per-node=2": {gpus: 2},
		"gres=gpu:a100":    {gpus: 1},
		"gres=gpu:0,tmp:5": {}, "gpus=0": {}, "comment=gpu": {}, "gpus=a100:2,v100:1": {gpus: 3}, "gres=gpumem:9G": {},
		"gpus-per-task=2 ntasks=3": {gpus: 6}, "time=1:30:00": {seconds: 5400}, "time=UNLIMITED": {},
		"time=5 signal=B:usr1@90": {seconds: 300, signal: "USR1", lead: 90}, "signal=RB:10": {signal: "10", lead: 60},
		"signal=USR1@5": {},
	} {
		if got, err := requestOf(asking(options)); got != want || err != nil {
			t.Errorf("%s: %+v, %v", options, got, err)
		}
	}
	if _, err := requestOf(asking("signal=B:$(x)")); err == nil {
		t.Error("any text passes for a signal")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("gres=gpu:a100:2 time=1-2 signal=B:USR1@9 gpus-per-task=2 ntasks=4")
	f.Fuzz(func(t *testing.T, options string) {
		r, err := requestOf(asking(options))
		text := strings.Join(r.words(), " ")
		if err == nil && (strings.Contains(text, "-") || len(strings.Fields(text)) > 4) {
			t.Errorf("%q gives %q", options, text)
		}
	})
}
