//go:build testbed

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"jobrace/contrib/testbed"
)

const prefix = testbed.Prefix

// scratch is a folder that lasts as long as the tests.
var scratch string

var slurmSites = []string{"alpha", "beta", "gamma", "zeta"}

// A yard is the beds that have the same sites. They are started when a test first needs one. A bed serves one test
// at a time. Tests mostly wait, so several beds share few cores well.
type yard struct {
	sites []string
	start func() error
	idle  chan testbed.Bed
}

var (
	slurmYard = &yard{sites: append([]string{"laptop"}, slurmSites...)}
	poolYard  = &yard{sites: []string{"delta", "epsilon", "gamma", "laptop"}}
	// Joining Slurm's own federation changes a cluster for good.
	federationYard = &yard{sites: []string{"alpha", "beta", "gamma"}}
	gridYard       = &yard{sites: []string{"alpha", "delta", "eta", "laptop"}}
)

func TestMain(m *testing.M) {
	status, err := withTestbeds(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func withTestbeds(run func() int) (int, error) {
	kept := os.Getenv("JOBRACE_TESTBED")
	names := strings.Split(cmp.Or(kept, "e2e1,e2e2,e2e3,e2e4,e2e5"), ",")
	var err error
	if scratch, err = os.MkdirTemp("", "jobrace-e2e-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	installed, err := testbed.Install(scratch)
	if err != nil {
		return 0, err
	}
	var poolNames []string
	for _, name := range names[:min(len(names), 2)] {
		poolNames = append(poolNames, name+"p")
	}
	for y, names := range map[*yard][]string{
		slurmYard: names, poolYard: poolNames, federationYard: {names[0] + "f"}, gridYard: {names[0] + "g"},
	} {
		y.idle = make(chan testbed.Bed, len(names))
		y.start = sync.OnceValue(func() error { return y.prepare(names, installed) })
		for _, name := range names {
			if b := (testbed.Bed{Label: name}); kept == "" {
				if err := b.Do("", "down").Err(); err != nil {
					return 0, err
				}
				defer b.Do("", "down")
			}
		}
	}
	// The beds bound how many tests run. One that waits for a bed must not keep another yard's idle.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		return 0, err
	}
	return run(), nil
}

func (y *yard) prepare(names []string, installed string) error {
	beds := make([]testbed.Bed, len(names))
	for i, name := range names {
		beds[i].Label = name
		if err := beds[i].Up(installed, y.sites...); err != nil {
			return err
		}
	}
	for _, b := range beds {
		y.idle <- b
	}
	return nil
}

// longTests get their beds first, so that none of them is left to run alone at the end.
var longTests = regexp.MustCompile("Snakemake|Case13|Case15|AHundred|TheTimeLimit|Submitit|DAG|Software")

// takeBed gives the test a bed of its own, and lets it run beside others.
func (y *yard) takeBed(t *testing.T) testbed.Bed {
	t.Parallel()
	if err := y.start(); err != nil {
		t.Fatal(err)
	}
	if !longTests.MatchString(t.Name()) {
		time.Sleep(time.Second)
	}
	b, taken := <-y.idle, time.Now()
	t.Cleanup(func() {
		// The time that go test gives includes the wait for a bed.
		t.Log("had", b.Label, "for", time.Since(taken).Round(time.Second))
		y.idle <- b
	})
	return b
}
