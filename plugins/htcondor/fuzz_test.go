package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/remote"
)

func FuzzStates(f *testing.F) {
	f.Add("005 (007.000.000) Job terminated.\n\t(1) Normal termination (return value 0)\n...\n")
	f.Add("012 (007.000.000)\n...\n")
	f.Add("JobStatus = 4\nExitCode = 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if readJournal(text, "7.0").State.Ended() &&
			(!strings.Contains(text, " (007.000.") || !strings.Contains(text, "\n...\n")) {
			t.Errorf("the journal %q ends the job", text)
		}
		for _, ad := range condor.ParseAds(text) {
			if statusOf(ad).State.Ended() && !ad.Has("JobStatus") && !ad.Has("IsNoopJob") {
				t.Errorf("the ad %v ends the job", ad)
			}
		}
	})
}

// A parrot is a pool that gives the same answer whatever it is asked.
type parrot string

func (p parrot) Run(context.Context, remote.Command) (remote.Result, error) {
	return remote.Result{Stdout: []byte(string(p) + answerEnd)}, nil
}

func FuzzSite(f *testing.F) {
	f.Add("fs.example\nuid.example\n/home/ada\nunset\nfalse\n")
	f.Add("a\" || Evil || \"\nb\\\n\n\n0")
	f.Fuzz(func(t *testing.T, text string) {
		cluster := backend.Cluster{Runner: parrot(text)}
		s, err := new(htcondor).pool(cluster).site(t.Context(), cluster)
		if err != nil && !errors.Is(err, backend.ErrLater) {
			t.Errorf("%q gave %v, though nothing was done", text, err)
		}
		condor.ReplaceReferences(s.sharing, func(_, name string) string {
			if name != "FileSystemDomain" && name != "UidDomain" {
				t.Errorf("%s has escaped into %s", name, s.sharing)
			}
			return name
		})
	})
}

func FuzzDemands(f *testing.F) {
	f.Add("requirements", `TARGET.Memory > 4 && MY.Own && OpSys == "LINUX"`)
	f.Add("gpus_minimum_memory", "4096M")
	f.Fuzz(func(t *testing.T, name, value string) {
		var d condor.Description
		d.Set("request_gpus", "1")
		d.Set("+Own", "true")
		d.Set(name, value)
		for _, demand := range demandsOf(&d) {
			if strings.Contains(value, "$") && strings.HasSuffix(demand.what, " = "+value) {
				t.Errorf("%s = %s needs a match, and yet demands %s", name, value, demand.constraint)
			}
		}
	})
}

func FuzzRelocation(f *testing.F) {
	f.Add("cd /work/a && ls /work/ab /work/a/b /work/a")
	f.Fuzz(func(t *testing.T, text string) {
		there := relocator([]string{"/work/a", scratch})(text)
		back := strings.ReplaceAll(there, scratch, "/work/a")
		if back != text && !strings.Contains(text, "@") || strings.Contains(there, "/work/a/") {
			t.Errorf("%q became %q", text, there)
		}
	})
}
