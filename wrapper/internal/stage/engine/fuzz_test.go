package engine

import (
	"path"
	"path/filepath"
	"slices"
	"testing"

	"jobrace/shared/job"
)

func FuzzRecognise(f *testing.F) {
	f.Add("nxf_stage\nln -s /w/a\\ b c\nbash ./x.sh; . ../y.sh\n")
	f.Fuzz(func(t *testing.T, script string) {
		names := helpersRunBy([]byte(script), "/p")
		if len(names) > maxHelpers || slices.ContainsFunc(names, func(name string) bool { return !filepath.IsLocal(name) }) {
			t.Errorf("it would read %q", names)
		}
		if inputs := Recognise(job.Job{Script: []byte(script)}).Inputs; slices.ContainsFunc(inputs, func(name string) bool { return !path.IsAbs(name) }) {
			t.Errorf("it would send %q", inputs)
		}
	})
}
