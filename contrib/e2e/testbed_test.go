//go:build testbed

package e2e

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// prefix is where jobrace is installed, as every site sees it.
const prefix = "/opt/share/jobrace"

// scratch is a folder that lasts as long as the tests.
var scratch string

var slurmSites = []string{"alpha", "beta", "gamma", "zeta"}

// A bed is one testbed, which serves one test at a time. Tests mostly wait, so several beds share few cores well.
type bed struct {
	testbedName string
	// share is the host's name for /opt/share.
	share string
}

// A yard is the beds that have the same sites. They are started when a test first needs one.
type yard struct {
	sites []string
	start func() error
	idle  chan bed
}

var (
	slurmYard = &yard{sites: append([]string{"laptop"}, slurmSites...)}
	poolYard  = &yard{sites: []string{"delta", "epsilon", "gamma", "laptop"}}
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
	installed, err := os.MkdirTemp("", "jobrace-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(installed)
	scratch, installed = installed, filepath.Join(installed, filepath.Base(prefix))
	if output, err := exec.Command("../../install.sh", "--prefix", installed).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("installing: %w\n%s", err, output)
	}
	var poolNames []string
	for _, name := range names[:min(len(names), 2)] {
		poolNames = append(poolNames, name+"p")
	}
	for y, names := range map[*yard][]string{slurmYard: names, poolYard: poolNames} {
		y.idle = make(chan bed, len(names))
		y.start = sync.OnceValue(func() error { return y.prepare(names, installed) })
		for _, name := range names {
			if b := (bed{testbedName: name}); kept == "" {
				if down := b.testbed("", "down"); down.status != 0 {
					return 0, fmt.Errorf("%s", down)
				}
				defer b.testbed("", "down")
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
	beds := make([]bed, len(names))
	for i, name := range names {
		beds[i].testbedName = name
		if err := beds[i].prepare(y.sites, installed); err != nil {
			return err
		}
	}
	for _, b := range beds {
		y.idle <- b
	}
	return nil
}

// prepare starts the sites, and gives them a copy of the installed tree.
func (b *bed) prepare(sites []string, installed string) error {
	if up := b.testbed("", append([]string{"up"}, sites...)...); up.status != 0 {
		return fmt.Errorf("%s", up)
	}
	b.share = strings.TrimSpace(b.testbed("", "path").stdout)
	if output, err := exec.Command("cp", "--archive", "--remove-destination", installed, b.share).CombinedOutput(); err != nil {
		return fmt.Errorf("copying the installed tree: %w\n%s", err, output)
	}
	return nil
}

// takeBed gives the test a bed of its own, and lets it run beside others.
func (y *yard) takeBed(t *testing.T) bed {
	t.Parallel()
	return y.borrow(t)
}

// longTests get their beds first, so that none of them is left to run alone at the end.
var longTests = regexp.MustCompile("Snakemake|Case15|AHundred|TheTimeLimit|Submitit|DAG")

func (y *yard) borrow(t testing.TB) bed {
	if err := y.start(); err != nil {
		t.Fatal(err)
	}
	if !longTests.MatchString(t.Name()) {
		time.Sleep(time.Second)
	}
	b := <-y.idle
	t.Cleanup(func() { y.idle <- b })
	return b
}

type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("status %d, stdout %q, stderr %q", r.status, r.stdout, r.stderr)
}

func (b bed) testbed(stdin string, args ...string) result {
	cmd := exec.Command("../testbed/testbed", args...)
	cmd.Env = append(os.Environ(), "TESTBED="+b.testbedName)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{stderr: err.Error(), status: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
