//go:build testbed

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"jobrace/shared/shell"
)

// Of the pools, delta shares its files with its jobs, and epsilon only transfers them. gamma runs Slurm.
// Their polls are too rare to save a test, which may thus wait long.
const (
	onDelta         = "head_start: 0s\nclusters:\n  delta: {scheduler: htcondor, poll: 10m}\n"
	epsilonEntry    = "  epsilon: {scheduler: htcondor, ssh: epsilon, poll: 10m}\n"
	gammaEntry      = "  gamma: {scheduler: slurm, ssh: gamma, poll: 10m}\n"
	deltaAndEpsilon = onDelta + epsilonEntry
	// racing starts a description whose jobs note their runs, and log to the file log.
	racing = "race = true\nlog = log\nexecutable = job.sh\n"
)

func newPoolUser(t *testing.T, site, federation string) *user {
	u := poolYard.newUser(t, site, federation)
	u.patience = 2 * time.Minute
	u.run("umask 0; touch " + u.shared("ledger"))
	u.script(`echo "hello from $(hostname)"`)
	return u
}

// script writes a job.sh that notes its run in the ledger, under its id at home.
func (u *user) script(body string) {
	u.write("job.sh", `#!/bin/bash
id=${JOBRACE_ID:-$(sed -n 's/^GlobalJobId = ".*#\(.*\)#.*/\1/p' "$_CONDOR_JOB_AD")}
echo "$id $(hostname)" >>`+u.shared("ledger")+"\n"+body+"\n")
	u.run("chmod +x job.sh")
}

var submitted = regexp.MustCompile(`^Submitting job\(s\)\.*\n\d+ job\(s\) submitted to cluster (\d+)\.\n$`)

// condorSubmit returns the number of the cluster that the description makes.
func (u *user) condorSubmit(description string) string {
	u.Helper()
	r := u.Do(description, "on", u.site, u.environment()+"cat >job.sub; condor_submit job.sub")
	match := submitted.FindStringSubmatch(r.Stdout)
	if match == nil || r.Stderr != "" || r.Status != 0 {
		u.Fatalf("condor_submit: %s", r)
	}
	return match[1]
}

// condorWait is the real condor_wait, followed at once by a command.
func (u *user) condorWait(arguments, then string) string {
	u.Helper()
	return u.run(fmt.Sprintf("condor_wait -wait %.0f %s >&2 && { %s; }", u.patience.Seconds(), arguments, then))
}

func (u *user) expectEqual(what, got, want string) {
	u.Helper()
	if got != want {
		u.Errorf("%s is %q, want %q", what, got, want)
	}
}

// ends is a command that prints how each job of the log has ended, in the order of their ids.
const ends = `awk '/^005 /{id=$2; getline; print id, $(NF-1), $NF} /^009 /{print $2, "removed"}' log | ` +
	`sed 's/^([0-9]*\.0*\([0-9]\+\)\.000)/\1/; s/[()]//g' | sort -n`

// awaitAd waits for attributes of the jobs in a pool's queue to have the given values.
func (u *user) awaitAd(site, selection, want string) {
	u.Helper()
	u.await(fmt.Sprintf("%q from condor_q %s on %s", want, selection, site), func() bool {
		return strings.TrimSpace(u.on(site, "condor_q "+selection)) == want
	})
}

func (u *user) awaitEmptyPools(sites ...string) {
	u.Helper()
	for _, site := range sites {
		u.awaitAd(site, "-af ClusterId", "")
	}
}

func (u *user) awaitRuns(id string, count int) {
	u.Helper()
	u.await(fmt.Sprintf("%d runs of job %s", count, id), func() bool { return len(u.runs(id)) >= count })
}

// reconfigurePool adds lines to a pool's configuration until the test ends.
func (u *user) reconfigurePool(site, lines string) {
	const file = "/etc/condor/config.d/30-test.config"
	u.root(site, "echo "+shell.Quote(lines)+" >"+file+"; condor_reconfig")
	u.Cleanup(func() { u.Do("", "root", site, "rm -f "+file+"; condor_reconfig") })
}

func (u *user) expectExplanation(arguments string, parts ...string) {
	u.Helper()
	explanation := u.run("jobrace explain " + arguments)
	for _, part := range parts {
		if !strings.Contains(explanation, part) {
			u.Errorf("jobrace explain %s lacks %q:\n%s", arguments, part, explanation)
		}
	}
}

// installFromCondaForge puts packages under a prefix in /opt/share.
func (u *user) installFromCondaForge(prefix string, specs ...string) {
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		u.Skip("needs micromamba, to install", specs, "from conda-forge")
	}
	folder := filepath.Join(u.Share, filepath.Base(prefix))
	if _, err := os.Stat(filepath.Join(folder, "bin")); err == nil {
		return
	}
	install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--relocate-prefix", prefix,
		"--override-channels", "--channel", "conda-forge")
	install.Args = append(install.Args, specs...)
	if output, err := install.CombinedOutput(); err != nil {
		u.Fatalf("installing %s: %v\n%s", specs, err, output)
	}
}
