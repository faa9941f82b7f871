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
	"strings"
	"testing"
)

// prefix is where jobrace is installed, as every site sees it.
const prefix = "/opt/share/jobrace"

var slurmSites = []string{"alpha", "beta", "gamma", "zeta"}

// A bed is one testbed, which serves one test at a time. Tests mostly wait, so several beds share few cores well.
type bed struct {
	testbedName string
	// share is the host's name for /opt/share.
	share string
}

var idleBeds chan bed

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
	installed = filepath.Join(installed, filepath.Base(prefix))
	if output, err := exec.Command("../../install.sh", "--prefix", installed).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("installing: %w\n%s", err, output)
	}
	idleBeds = make(chan bed, len(names))
	for _, name := range names {
		b := bed{testbedName: name}
		if kept == "" {
			if down := b.testbed("", "down"); down.status != 0 {
				return 0, fmt.Errorf("%s", down)
			}
			defer b.testbed("", "down")
		}
		if err := b.prepare(installed); err != nil {
			return 0, err
		}
		idleBeds <- b
	}
	if err := flag.Set("test.parallel", fmt.Sprint(len(names))); err != nil {
		return 0, err
	}
	return run(), nil
}

// prepare starts the sites, and gives them a copy of the installed tree.
func (b *bed) prepare(installed string) error {
	if up := b.testbed("", append([]string{"up", "laptop"}, slurmSites...)...); up.status != 0 {
		return fmt.Errorf("%s", up)
	}
	b.share = strings.TrimSpace(b.testbed("", "path").stdout)
	if output, err := exec.Command("cp", "--archive", "--remove-destination", installed, b.share).CombinedOutput(); err != nil {
		return fmt.Errorf("copying the installed tree: %w\n%s", err, output)
	}
	return nil
}

// takeBed gives the test a bed of its own, and lets it run beside others.
func takeBed(t *testing.T) bed {
	t.Parallel()
	b := <-idleBeds
	t.Cleanup(func() { idleBeds <- b })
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
