// Package backendtest is the conformance suite for backends. It runs the backend's real program and
// speaks to it over gRPC, on a real cluster.
package backendtest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// patience bounds every wait. It is long because it decides nothing but when to stop hoping.
const patience = 90 * time.Second

// A Suite is a backend and a cluster to try it on.
type Suite struct {
	// Program is the backend's executable.
	Program string
	// Cluster must be otherwise idle, with a Spool that the suite may fill.
	Cluster backend.Cluster
	// Congest makes the cluster accept jobs and start none, until the returned function is called.
	// It may be nil if Cluster.Slots running jobs do that.
	Congest func(t *testing.T) (relieve func())

	// Offers names those of Trying, TryingParking, Measuring, Entering, Listing, Spreading and Mailing that the backend
	// has. Their cases fail if it does not. Those of the other optional interfaces always run.
	Offers []string
	// QueueOwn is needed for the last three. It returns the job's ID and options, or no ID if the scheduler has no
	// way to say what is wanted. Spreading also needs a cluster that keeps accounts.
	QueueOwn func(t *testing.T, wanted OwnJob) job.Job
	// MailTo is needed for Mailing. It returns the subjects of what the scheduler has sent to an address.
	MailTo func(address string) []string
}

// Build compiles a backend's package and returns the program.
func Build(t *testing.T, pkg string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "backend")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return program
}

// Run runs the cases for Peer, those for Home if the backend serves it, and those of what it Offers.
func (s Suite) Run(t *testing.T) {
	servesHome, err := s.newTrial(t).client.ServesHome()
	if err != nil {
		t.Fatal(err)
	}
	cases := slices.Clone(peerCases)
	if servesHome {
		cases = append(cases, homeCases...)
	}
	for _, name := range s.Offers {
		c, known := offeredCases[name]
		if !known {
			t.Fatalf("Offers cannot name %s", name)
		}
		cases = append(cases, c)
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(s.newTrial(t)) })
	}
}

type testCase struct {
	name string
	run  func(*trial)
}

// A trial is one case's backend process and working folder.
type trial struct {
	*testing.T
	Suite
	client *backend.Client
	dir    string
}

func (s Suite) newTrial(t *testing.T) *trial {
	tr := &trial{T: t, Suite: s, dir: path.Join(s.Cluster.Spool, "it's work", rand.Text())}
	tr.restartBackend()
	tr.shell("mkdir -p " + shell.Quote(tr.dir))
	return tr
}

// restartBackend continues with a process that knows nothing of earlier calls.
func (t *trial) restartBackend() {
	sockets, err := os.MkdirTemp("/tmp", "jobrace-test-")
	t.check(err)
	client := backend.NewClient(t.Program, sockets, os.Stderr)
	t.Cleanup(func() {
		client.Close()
		os.RemoveAll(sockets)
	})
	t.client = client
}

func (t *trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) shell(script string) string {
	t.Helper()
	output, err := remote.Output(t.Context(), t.Cluster.Runner, remote.Command{Script: script})
	t.check(err)
	return string(output)
}

func (t *trial) file(name string) string {
	return t.shell("cat " + shell.Quote(path.Join(t.dir, name)) + " 2>/dev/null; :")
}

func (t *trial) submission(commands string) backend.Submission {
	return backend.Submission{Attempt: gate.Attempt{
		Folder: path.Join(t.Cluster.Spool, "attempts", rand.Text()), Timeout: patience,
		Job: job.Job{
			ID:         "4242",
			Name:       "conformance",
			Dialect:    job.Slurm,
			Components: []job.Component{{}},
			Umask:      0o022,
			Script:     []byte("#!/bin/bash\n" + commands + "\n"),
			Dir:        t.dir,
			SubmitDir:  t.dir,
			Stdout:     job.Literal(t.dir) + "/out.%j",
		},
	}}
}

func (t *trial) submit(submission backend.Submission) job.Handle {
	t.Helper()
	id, err := t.client.Submit(t.Context(), t.Cluster, submission)
	t.check(err)
	return t.adopt(id, submission)
}

// adopt returns the handle of a queued job, which is cancelled when the case ends.
func (t *trial) adopt(id string, submission backend.Submission) job.Handle {
	handle, client := job.Handle{ID: id, Folder: submission.Folder}, t.client
	t.Cleanup(func() { _ = client.Cancel(context.Background(), t.Cluster, []job.Handle{handle}) })
	return handle
}

// submitAsHome submits a job that needs no verdict.
func (t *trial) submitAsHome(commands string) job.Handle {
	submission := t.submission(commands)
	submission.AsHome = true
	return t.submit(submission)
}

func (t *trial) status(handle job.Handle) job.Status {
	t.Helper()
	statuses, err := t.client.Status(t.Context(), t.Cluster, []job.Handle{handle})
	t.check(err)
	return statuses[0]
}

func (t *trial) await(what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw", what)
		}
	}
}

func (t *trial) awaitEnd(handle job.Handle) (status job.Status) {
	t.Helper()
	t.await("the job end", func() bool { status = t.status(handle); return status.State.Ended() })
	return status
}

func (t *trial) signals(handle job.Handle) gate.Signals {
	signals, err := gate.Observe(t.Context(), t.Cluster.Runner, []string{handle.Folder})
	t.check(err)
	return signals[handle.Folder]
}

// recorded reports whether the attempt's folder tells of the job's end: by its status, or else in a journal.
func (t *trial) recorded(handle job.Handle, status int) bool {
	signals := t.signals(handle)
	return signals.ExitCode == status || signals.Runs == 0 && signals.Turns > 0
}

// letThrough waits for the gate to name the job, and opens it.
func (t *trial) letThrough(handle job.Handle) {
	t.Helper()
	t.await("ready with the job's id", func() bool { return t.signals(handle).Ready == handle.ID })
	_, err := gate.Grant(t.Context(), t.Cluster.Runner, handle.Folder, handle.ID)
	t.check(err)
	t.await("the script begin", func() bool { return t.signals(handle).Start == gate.Began })
}

func (t *trial) congest() (relieve func()) {
	if t.Congest != nil {
		return t.Congest(t.T)
	}
	var fillers []job.Handle
	for range t.Cluster.Slots {
		filler := t.submit(t.submission("sleep 600"))
		t.letThrough(filler)
		fillers = append(fillers, filler)
	}
	return func() { t.check(t.client.Cancel(t.Context(), t.Cluster, fillers)) }
}

type runnerFunc func(context.Context, remote.Command) (remote.Result, error)

func (f runnerFunc) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	return f(ctx, command)
}

// through returns the cluster as reached by a faulty connection.
func (t *trial) through(connection runnerFunc) backend.Cluster {
	cluster := t.Cluster
	cluster.Runner = connection
	return cluster
}
