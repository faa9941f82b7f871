package usertest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var bin string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "jobrace-usertest-")
	if err == nil {
		var output []byte
		if output, err = exec.Command("../../install.sh", "--prefix", dir+"/first").CombinedOutput(); err != nil {
			err = fmt.Errorf("%w\n%s", err, output)
		}
	}
	// The tree must work after it has been moved.
	if bin = dir + "/moved here/bin"; err == nil {
		err = os.Rename(dir+"/first", filepath.Dir(bin))
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// In this federation the home cluster has one slot, and the peer keeps its files in a folder of its own.
const twoBoxes = `home: here
head_start: 0s
clusters:
  here: {scheduler: host}
  there: {scheduler: host, slots: 4, spool: $ROOT/there/.spool, paths: {~: $ROOT/there}}
`

type user struct {
	*testing.T
	root string
}

// lookAtSources ties the result that go test reuses to what is installed, none of which this package imports.
// go test notes only what is looked at while tests run, so TestMain cannot do this.
var lookAtSources = sync.OnceFunc(func() {
	for _, name := range []string{"install.sh", "go.mod", "plugins", "shared", "wrapper"} {
		_ = filepath.WalkDir("../../"+name, func(_ string, _ fs.DirEntry, err error) error { return err })
	}
})

func newUser(t *testing.T, federation string) user {
	t.Parallel()
	lookAtSources()
	u := user{t, t.TempDir()}
	for _, dir := range []string{"home/project", "tmp", "site"} {
		if err := os.MkdirAll(filepath.Join(u.root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	u.write("federation.yaml", federation)
	t.Cleanup(func() { u.try("jobrace cancel --all; jobrace agent stop") })
	return u
}

func (u user) write(name, content string) {
	// A child that another test forks meanwhile would hold the file open, and running it would fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(filepath.Join(u.root, name), []byte(content), 0o700); err != nil {
		u.Fatal(err)
	}
}

type result struct {
	stdout, stderr string
	status         int
}

func (u user) try(command string) result {
	cmd := exec.Command("bash", "-c", command)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = u.root+"/home/project", &stdout, &stderr
	cmd.Env = []string{
		"PATH=" + bin + ":" + u.root + "/site:/usr/bin:/bin",
		"ROOT=" + u.root,
		"HOME=" + u.root + "/home",
		"TMPDIR=" + u.root + "/tmp",
		"JOBRACE_CONFIG=" + u.root + "/federation.yaml",
		"XDG_STATE_HOME=" + u.root + "/state",
	}
	_ = cmd.Run()
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (u user) run(command string) string {
	u.Helper()
	r := u.try(command)
	if r.status != 0 {
		u.Fatalf("%s: %+v", command, r)
	}
	return strings.TrimSpace(r.stdout)
}

func (u user) expect(command, want string) {
	u.Helper()
	if r := u.try(command); !strings.Contains(r.stdout+r.stderr, want) {
		u.Errorf("%s: %+v; want %q", command, r, want)
	}
}

func (u user) await(command string) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); u.try(command).status != 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("never true: %s\n%s", command, u.try("jobrace status; cat $ROOT/state/jobrace/*/agent.log").stdout)
		}
	}
}

const agentPID = `"$(jobrace agent status | sed -n 's/.*pid \([0-9]*\);.*/\1/p')"`

const untilReleased = `until [ -e $ROOT/release ]; do sleep 0.05; done`

// startOnPeer returns the id of a job that is running on the peer until it is released.
func (u user) startOnPeer() string {
	id := u.run(`sbatch --parsable --race=there --wrap 'echo ran >>$ROOT/runs.$JOBRACE_ID; ` +
		untilReleased + `; echo done'`)
	u.await("test -e $ROOT/runs." + id)
	return id
}

// leaveToAnotherNode releases the jobs, and gives the agent's lease to login2. It does not lapse by
// itself within a test.
func (u user) leaveToAnotherNode() {
	u.run(`jobrace agent stop; touch $ROOT/release; cd $ROOT/state/jobrace/*/lease; touch -d +1hour beat; ` +
		`ln -s "login2 1 /tmp/x" 99`)
}

func (u user) awaitCompletion(id string) {
	u.Helper()
	u.await("jobrace status " + id + " | grep -q 'completed on there'")
	if got := u.run("cat $ROOT/runs." + id + " slurm-" + id + ".out"); got != "ran\ndone" {
		u.Errorf("job %s left %q", id, got)
	}
}
