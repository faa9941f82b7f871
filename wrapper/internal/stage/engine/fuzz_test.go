package engine

import (
	"path"
	"path/filepath"
	"slices"
	"testing"

	"jobrace/shared/job"
)

func FuzzRecognise(f *testing.F) {
	f.Add("\nnxf_stage() {\nln -s /w/a\\ b c\n}\nnxf_launch() {\nbash /w/.command.sh\n}\n" +
		"touch /w/.command.begin\n [[ $NXF_SCRATCH ]]\nbash ./x.sh; . ../y.sh\n")
	f.Fuzz(func(t *testing.T, script string) {
		names := helpersRunBy([]byte(script), "/p")
		isOutside := func(name string) bool { return !filepath.IsLocal(name) }
		if len(names) > maxHelpers || slices.ContainsFunc(names, isOutside) {
			t.Errorf("it would read %q", names)
		}
		inputs := Recognise(job.Job{Script: []byte(script)}).Inputs
		if slices.ContainsFunc(inputs, func(name string) bool { return !path.IsAbs(name) }) {
			t.Errorf("it would send %q", inputs)
		}
	})
}
