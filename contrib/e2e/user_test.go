//go:build testbed

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jobrace/contrib/testbed"
	"jobrace/shared/shell"
)

// patience bounds every wait. It is below the default poll, so a test that passes was not saved by polling.
const patience = 50 * time.Second

const (
	alphaAndBeta = "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n  beta: {scheduler: slurm, ssh: beta}\n"
	threeSites   = alphaAndBeta + "  gamma: {scheduler: slurm, ssh: gamma}\n"
)

// A user is ada with a project folder, a federation file and a state folder that no other test has.
type user struct {
	*testing.T
	testbed.Bed
	// site is where she types. name is her project folder in ~, and her folder in the share.
	site, name string
	// prefix is the installation that her commands use.
	prefix   string
	patience time.Duration
	// reconfigured lists the sites whose slurm.conf is to be put back.
	reconfigured []string
	// leaving holds what is to be undone once her agent has stopped.
	leaving []func()
}

func newUser(t *testing.T, federation string) *user { return newUserOn(t, "alpha", federation) }

func newUserOn(t *testing.T, site, federation string) *user {
	return slurmYard.newUser(t, site, federation)
}

func (y *yard) newUser(t *testing.T, site, federation string) *user {
	name := "p" + strings.ToLower(rand.Text()[:8])
	u := &user{T: t, Bed: y.takeBed(t), site: site, name: name, prefix: prefix, patience: patience}
	u.admin("reset")
	u.on(site, "mkdir ~/"+u.name+"; mkdir -m 777 "+u.shared(""))
	u.configure(federation)
	// Each run of job.sh adds a line to a ledger that all sites write, which is what "once" is judged by.
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+"echo \"hello from $(hostname)\"\n")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(u.try("jobrace status; tail -n 60 $XDG_STATE_HOME/jobrace/*/agent.log").Stdout)
		}
		u.try("jobrace agent stop")
		for _, undo := range u.leaving {
			undo()
		}
		for _, site := range u.reconfigured {
			u.admin("reset")
			u.root(site, "mv "+slurmConf+".saved "+slurmConf)
			u.admin("restart", site)
		}
	})
	return u
}

func (u *user) shared(name string) string { return "/opt/share/rw/" + u.name + "/" + name }

func (u *user) noteRun() string {
	return `echo "${JOBRACE_ID:-$SLURM_JOB_ID} $(hostname)" >>` + u.shared("ledger") + "\n"
}

// awaitRelease is a script line that waits for release.
func (u *user) awaitRelease() string {
	return "until [ -e " + u.shared("release") + " ]; do sleep 0.3; done\n"
}

func (u *user) release() { u.on(u.site, "touch "+u.shared("release")) }

func (u *user) sharedFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(u.Share, "rw", u.name, name))
	return string(content)
}

// runs returns the sites on which a job's script has begun.
func (u *user) runs(id string) []string {
	var sites []string
	for line := range strings.Lines(u.sharedFile("ledger")) {
		if site, found := strings.CutPrefix(strings.TrimSpace(line), id+" "); found {
			sites = append(sites, site)
		}
	}
	return sites
}

func (u *user) expectRuns(id string, sites ...string) {
	u.Helper()
	if got := u.runs(id); !slices.Equal(got, sites) {
		u.Errorf("job %s began on %v, want %v", id, got, sites)
	}
}

func (u *user) must(r testbed.Result) string {
	u.Helper()
	if r.Status != 0 {
		u.Fatal(r)
	}
	return r.Stdout
}

func (u *user) admin(args ...string) { u.Helper(); u.must(u.Do("", args...)) }

// on runs a command on a site with no jobrace in its environment.
func (u *user) on(site, command string) string {
	u.Helper()
	return u.must(u.Do("", "on", site, command))
}

func (u *user) root(site, command string) string {
	u.Helper()
	return u.must(u.Do("", "root", site, command))
}

const slurmConf = "/etc/slurm/slurm.conf"

// reconfigure edits a site's slurm.conf with a sed script until the test ends.
func (u *user) reconfigure(site, script string) {
	u.Helper()
	u.root(site, shell.Join("sed", "--in-place=.saved", script, slurmConf))
	u.reconfigured = append(u.reconfigured, site)
	u.admin("restart", site)
}

func (u *user) environment() string {
	const format = "export PATH=%s/bin:$PATH JOBRACE_CONFIG=%s XDG_STATE_HOME=~/.%s; cd ~/%[3]s; "
	return fmt.Sprintf(format, u.prefix, u.shared("federation.yaml"), u.name)
}

func (u *user) try(command string) testbed.Result {
	return u.Do("", "on", u.site, u.environment()+command)
}

func (u *user) run(command string) string { u.Helper(); return u.must(u.try(command)) }

func (u *user) configure(federation string) {
	u.must(u.Do(federation, "on", u.site, "cat >"+u.shared("federation.yaml")))
}

func (u *user) write(name, content string) {
	u.must(u.Do(content, "on", u.site, u.environment()+"cat >"+shell.Quote(name)))
}

func (u *user) expect(command, want string) {
	u.Helper()
	if got := u.try(command); got.Stdout != want || got.Status != 0 {
		u.Errorf("%s: %s; want %q", command, got, want)
	}
}

// wrap puts a script in front of a site's command until the test ends. In it, $real is the command.
func (u *user) wrap(site, command, body string) {
	wrapper := "/usr/local/bin/" + command
	script := "#!/bin/bash\nreal=/usr/bin/" + command + "\n" + body + "\n"
	u.must(u.Do(script, "root", site, "install -m 755 /dev/stdin "+wrapper))
	u.Cleanup(func() { u.Do("", "root", site, "rm -f "+wrapper) })
}

func (u *user) sbatch(args string) string {
	u.Helper()
	r := u.try("sbatch " + args)
	var id int
	_, err := fmt.Sscanf(r.Stdout, "Submitted batch job %d", &id)
	if err != nil || r != (testbed.Result{Stdout: fmt.Sprintf("Submitted batch job %d\n", id)}) {
		u.Fatalf("sbatch %s: %s", args, r)
	}
	return fmt.Sprint(id)
}

// A status is the documented JSON of jobrace status.
type status struct {
	ID, State, Winner, Reason string
	ExitCode                  *int `json:"exit_code"`
	Siblings                  []sibling
	Tasks                     struct {
		Total, Completed  int
		Failed, Cancelled string
		Wasted            int `json:"wasted_starts"`
	}
}

type sibling struct {
	Cluster, State, Reason string
	JobID                  string `json:"job_id"`
	Tasks                  struct{ Pending, Running, Ended int }
}

func (s status) on(cluster string) sibling {
	return s.Siblings[slices.IndexFunc(s.Siblings, func(sibling sibling) bool { return sibling.Cluster == cluster })]
}

func (u *user) statuses(ids ...string) []status {
	u.Helper()
	var statuses []status
	if err := json.Unmarshal([]byte(u.run("jobrace status --json "+strings.Join(ids, " "))), &statuses); err != nil {
		u.Fatal(err)
	}
	return statuses
}

func (u *user) await(what string, holds func() bool) {
	u.Helper()
	// Looking costs a login on the site, so a long wait looks less often.
	for began := time.Now(); !holds(); {
		if time.Since(began) > u.patience {
			u.Fatal("never saw", what)
		}
		time.Sleep(min(200*time.Millisecond+time.Since(began)/5, 1500*time.Millisecond))
	}
}

func (u *user) awaitState(id, state string) (s status) {
	u.Helper()
	u.await("job "+id+" "+state, func() bool { s = u.statuses(id)[0]; return s.State == state })
	return s
}

// awaitSibling waits for a sibling to be in a state, with a reason that contains the given text.
func (u *user) awaitSibling(id, cluster, state, reason string) (s sibling) {
	u.Helper()
	u.await(fmt.Sprintf("job %s %s on %s (%s)", id, state, cluster, reason), func() bool {
		s = u.statuses(id)[0].on(cluster)
		return s.State == state && strings.Contains(s.Reason, reason)
	})
	return s
}

// queue leaves out the placeholders that outlive a success, for which lingering asks.
func (u *user) queue(site string) []string {
	return strings.Fields(u.on(site, listQueue+"'!/ 330-/ {print $1}'"))
}

func (u *user) lingering(site string) []string { return strings.Fields(u.on(site, listLingering)) }

const (
	listQueue     = "set -o pipefail; /usr/bin/squeue --noheader --array --Format=JobArrayID:40,DelayBoot:20 | awk "
	listLingering = listQueue + `'/ 330-/ {sub(/[+].*/, "", $1); print $1}'`
)

// awaitEmpty asks only the schedulers, so it starts no agent.
func (u *user) awaitEmpty(sites ...string) {
	u.Helper()
	if sites == nil {
		sites = slurmSites
	}
	for _, site := range sites {
		u.await(site+"'s queue empty", func() bool { return len(u.queue(site)) == 0 })
	}
}

// awaitSettled does not wait for MinJobAge. It cancels the placeholders that linger.
func (u *user) awaitSettled() {
	u.Helper()
	home := u.site
	if home == "laptop" {
		home = "alpha"
	}
	u.await("every race settled", func() bool {
		if ids := strings.Fields(u.Do("", "on", home, listLingering).Stdout); len(ids) > 0 {
			u.on(home, "scancel "+strings.Join(ids, " "))
			// This has the agent look at home's queue.
			u.try("scancel --name=none")
		}
		return strings.Contains(u.try("jobrace status >/dev/null; jobrace agent status").Stdout, "active races: 0\n")
	})
}

// agentPID returns nothing if no agent runs.
func (u *user) agentPID() string {
	_, after, _ := strings.Cut(u.try("jobrace agent status").Stdout, ", pid ")
	pid, _, _ := strings.Cut(after, ";")
	return pid
}

func (u *user) killAgent() {
	u.Helper()
	var pid string
	u.await("an agent", func() bool { pid = u.agentPID(); return pid != "" })
	u.run("kill -9 " + pid)
	u.await("the agent's end", func() bool { return u.agentPID() != pid })
}
