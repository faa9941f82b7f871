//go:build testbed

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"jobrace/contrib/testbed"
)

var threeSites = []string{"alpha", "beta", "gamma"}

// installed is the tree that every testbed gets a copy of.
var installed string

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "jobrace-bench-")
	if err == nil {
		defer os.RemoveAll(scratch)
		installed, err = testbed.Install(scratch)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// A lab is a fresh testbed, on whose site alpha ada works in the folder ~/work.
type lab struct {
	*testing.B
	testbed.Bed
}

func newLab(b *testing.B, label string, sites ...string) lab {
	l := lab{b, testbed.Bed{Label: "bench-" + label}}
	l.do("down")
	b.Cleanup(func() { l.Do("", "down") })
	if err := l.Up(installed, sites...); err != nil {
		b.Fatal(err)
	}
	l.do("on", "alpha", "mkdir -p work .config/jobrace")
	b.ReportMetric(0, "ns/op")
	return l
}

// in returns the same testbed for a sub-benchmark.
func (l lab) in(b *testing.B) lab {
	b.ReportMetric(0, "ns/op")
	return lab{b, l.Bed}
}

func (l lab) do(args ...string) string {
	l.Helper()
	r := l.Do("", args...)
	if r.Status != 0 {
		l.Fatal(args, r)
	}
	return strings.TrimSpace(r.Stdout)
}

// atWork starts every script. Its function timed prints how many microseconds a command took.
const atWork = `set -e; export PATH=` + testbed.Prefix + `/bin:$PATH; cd ~/work
timed() { local began=${EPOCHREALTIME/.}; "$@" >/dev/null; echo $((${EPOCHREALTIME/.} - began)); }
`

func (l lab) run(script string) string { l.Helper(); return l.do("on", "alpha", atWork+script) }

// federate writes the federation file: some top-level lines, alpha as home, and peers that share some settings.
func (l lab) federate(top, settings string, peers ...string) {
	text := top + "\nclusters:\n  alpha: {scheduler: slurm}\n"
	for _, peer := range peers {
		text += fmt.Sprintf("  %s: {scheduler: slurm, ssh: %s, %s}\n",
			peer, strings.TrimRight(peer, "0123456789"), settings)
	}
	l.run("cat >~/.config/jobrace/federation.yaml <<'END'\n" + text + "END")
}

func (l lab) await(what string, patience time.Duration, holds func() bool) {
	l.Helper()
	for began := time.Now(); !holds(); time.Sleep(max(200*time.Millisecond, patience/200)) {
		if time.Since(began) > patience {
			l.Fatal("never saw ", what, "\n", l.run("tail -n 30 ~/.local/state/jobrace/*/agent.log; true"))
		}
	}
}

func (l lab) queued(site string) int {
	return len(strings.Fields(l.do("on", site, "squeue --local --noheader --format=%i")))
}

// logged returns the time, in seconds, of the last line of a site's controller log that matches, or 0.
func (l lab) logged(site, pattern string) float64 {
	log, err := os.ReadFile(filepath.Join(filepath.Dir(l.Share), site, "root/var/log/slurm/slurmctld.log"))
	if err != nil {
		l.Fatal(err)
	}
	matches := regexp.MustCompile(`(?m)^\[(\S+)\] .*(?:`+pattern+`)`).FindAllSubmatch(log, -1)
	if matches == nil {
		return 0
	}
	at, err := time.Parse("2006-01-02T15:04:05.000", string(matches[len(matches)-1][1]))
	if err != nil {
		l.Fatal(err)
	}
	return float64(at.UnixMilli()) / 1000
}

// started matches the controller's line for the start of a job.
const started = `sched: Allocate JobId|_start_job: Started JobId`

func (l lab) numbers(text string) (numbers []float64) {
	l.Helper()
	for field := range strings.FieldsSeq(text) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			l.Fatalf("%q is not a list of numbers", text)
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// column returns every nth value, from the given one on.
func column(values []float64, first, n int) (picked []float64) {
	for i := first; i < len(values); i += n {
		picked = append(picked, values[i])
	}
	return picked
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[min(int(share*float64(len(values))), len(values)-1)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }
