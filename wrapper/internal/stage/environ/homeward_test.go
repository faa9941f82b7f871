package environ

import (
	"strings"
	"testing"
)

func TestAJobsChangesToItsVariablesComeHome(t *testing.T) {
	const (
		submitted = "PATH=/shims:/usr/bin HOME=/home/ada LEG=1 OLD=1 TOKEN=t PYTHONPATH=/home/ada/lib SITE=alpha"
		start     = "PATH=/gate:/peer/bin HOME=/tree/home/ada LEG=1 OLD=1 PYTHONPATH=/tree/x:/peer/py SITE=beta"
	)
	back := func(text string) string { return strings.ReplaceAll(text, "/tree/", "/") }
	isHomes := func(folder string) bool { return strings.HasPrefix(folder, "/tree/") }
	for change, want := range map[string]string{
		"":                                "",
		"LEG=2 OUT=/tree/home/ada/o E=":   "LEG=2 OUT=/home/ada/o E=",
		"SLURM_JOB_ID=5 PWD=/tree/x":      "",
		"JOBRACE=off JOBRACE_CONFIG=/x":   "JOBRACE=off",
		"LD_PRELOAD=/tree/a BASH_ENV=/b":  "",
		"BASH_FUNC_module%%=a MANPATH=/m": "",
		"BASH_FUNC_f%%=a":                 "BASH_FUNC_f%%=a",
		"PYTHONPATH=/tree/only":           "PYTHONPATH=/only",
		"LD_LIBRARY_PATH=/tree/lib:/sw":   "LD_LIBRARY_PATH=/lib",
		"VIRTUAL_ENV=/tree/v TMPDIR=/n":   "VIRTUAL_ENV=/v",

		"PATH=/tree/v/bin:/sw/bin:/gate:/peer/bin:.":  "PATH=/v/bin:/shims:/usr/bin:.",
		"PYTHONPATH=/tree/a:/tree/x:/peer/py:/tree/b": "PYTHONPATH=/a:/home/ada/lib:/b",
	} {
		now := strings.Fields(start + " " + change)
		got := Homeward(strings.Fields(submitted), strings.Fields(start), now, back, isHomes)
		expected := Parse(strings.Fields(submitted + " " + want))
		if a, b := strings.Join(got.Pairs(), " "), strings.Join(expected.Pairs(), " "); a != b {
			t.Errorf("after %s:\n got %s\nwant %s", change, a, b)
		}
	}
	got := Homeward(strings.Fields(submitted), strings.Fields(start), nil, back, isHomes)
	if want := "HOME=/home/ada PATH=/shims:/usr/bin TOKEN=t"; strings.Join(got.Pairs(), " ") != want {
		t.Errorf("with all unset there, home has %v, want %s", got, want)
	}
}
