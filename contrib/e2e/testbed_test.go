//go:build testbed

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// prefix is where jobrace is installed, as every site sees it.
const prefix = "/opt/share/jobrace"

var (
	slurmSites = []string{"alpha", "beta", "gamma"}
	// share is the host's name for /opt/share.
	share string
)

func TestMain(m *testing.M) {
	status, err := withTestbed(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func withTestbed(run func() int) (int, error) {
	kept := os.Getenv("JOBRACE_TESTBED")
	if err := os.Setenv("TESTBED", cmp.Or(kept, "e2e")); err != nil {
		return 0, err
	}
	if kept == "" {
		if down := testbed("", "down"); down.status != 0 {
			return 0, fmt.Errorf("%s", down)
		}
		defer testbed("", "down")
	}
	if up := testbed("", append([]string{"up", "laptop"}, slurmSites...)...); up.status != 0 {
		return 0, fmt.Errorf("%s", up)
	}
	share = strings.TrimSpace(testbed("", "path").stdout)
	if output, err := exec.Command("../../install.sh", "--prefix", filepath.Join(share, "jobrace")).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("installing: %w\n%s", err, output)
	}
	return run(), nil
}

type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("status %d, stdout %q, stderr %q", r.status, r.stdout, r.stderr)
}

func testbed(stdin string, args ...string) result {
	cmd := exec.Command("../testbed/testbed", args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{stderr: err.Error(), status: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
