package store

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"jobrace/shared/job"
)

func TestWhichClustersRest(t *testing.T) {
	// A step is a wait, or a cluster, a kind of job, and + or - for how it ends, maybe several times.
	// After a colon come the clusters that then rest from jobs of the kind a.
	for name, steps := range map[string]string{
		"rests double":            "beta a --+--:, beta a -:beta, 9m:beta, 2m:, beta a -:beta, 19m:beta, 2m:",
		"a success ends a rest":   "beta a ---:beta, beta a +-:",
		"failures are forgotten":  "beta a --:, 25h:, beta a -:",
		"jobs of several kinds":   "beta b -:, beta c -:, beta d -:beta",
		"among others' successes": "beta a -:, beta b +:, beta a --:beta, beta b +:beta, beta a +:",
		"it succeeds at home":     "beta a ---:beta, alpha a +:beta, alpha b ---:beta",
		"it fails at home too":    "beta a ---:beta, alpha a -:, beta a ---:, gamma a ---:, alpha b +:",
		"it fails on all peers":   "beta a ---:beta, gamma a ---:, beta a -:",
		"two peers are broken":    "beta a ---:beta, gamma a ---:, alpha a +:beta gamma, gamma a -:beta gamma",
		"the job breaks":          "beta a ---:beta, alpha a +:beta, alpha a -:",
		"the job is mended":       "alpha a -:, beta a ---:, alpha a +:beta",
		"no two jobs are alike":   "beta b -:, beta c -:, beta d -:beta, gamma e -:, gamma f -:, gamma g -:",
		"home never rests":        "alpha a ----:",
	} {
		s, now, id := newStore(t), time.Now(), 0
		for step := range strings.SplitSeq(steps, ", ") {
			event, want, _ := strings.Cut(step, ":")
			words := append(strings.Fields(event), "", "")
			wait, _ := time.ParseDuration(words[0])
			now = now.Add(wait)
			for _, end := range words[2] {
				id++
				run := Run{words[0], fmt.Sprint(id), Kind(words[1]), end == '-', words[0] == "alpha"}
				if err := cmp.Or(s.NoteRun(run, now), s.NoteRun(run, now)); err != nil {
					t.Fatal(err)
				}
			}
			var resting []string
			for _, cluster := range []string{"alpha", "beta", "gamma"} {
				if s.Resting(cluster, now)+s.RestingFrom(cluster, "a", now) != "" {
					resting = append(resting, cluster)
				}
			}
			if strings.Join(resting, " ") != want {
				t.Errorf("%s: after %q, %v rest", name, step, resting)
			}
		}
	}
}

func TestARestThatNamesNoKindsHolds(t *testing.T) {
	s, now := newStore(t), time.Date(2030, 1, 1, 0, 5, 0, 0, time.UTC)
	const stored = `{"jobs":["1","2","3"],"last":"2030-01-01T00:00:00Z",` +
		`"rest":600000000000,"until":"2030-01-01T00:10:00Z"}`
	if err := s.put("rest", "beta", stored); err != nil {
		t.Fatal(err)
	}
	if why := s.Resting("beta", now); !strings.Contains(why, "jobrace logs 3") {
		t.Errorf("beta rests because %q", why)
	}
	now = now.Add(6 * time.Minute)
	err := s.NoteRun(Run{Cluster: "beta", ID: "4", Kind: "a", Failed: true}, now)
	if err != nil || s.Resting("beta", now.Add(19*time.Minute)) == "" {
		t.Errorf("the next rest is not twice as long: %v", err)
	}
}

func TestJobsThatDifferInNumbersAreOfOneKind(t *testing.T) {
	kind := func(dir, script string) Kind { return KindOf(job.Job{Dir: dir, Script: []byte(script)}) }
	first := kind("/p", "train 1")
	if first != kind("/p", "train 20") || first == kind("/p", "test 1") || first == kind("/q", "train 1") {
		t.Error("the kinds are wrong")
	}
}
