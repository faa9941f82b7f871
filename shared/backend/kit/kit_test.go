package kit_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

const toyProgram = backend.ProgramPrefix + "toy"

// TestMain makes the test's own program the backend, when it is called by that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == toyProgram {
		backend.Serve(toy{})
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func thisMachine(t *testing.T) backend.Cluster {
	// Cancelled jobs may still be writing when the test ends, which t.TempDir would call an error.
	spool, err := os.MkdirTemp("", "jobrace-toy-")
	check(t, err)
	pool := remote.NewLocalPool(os.Environ())
	t.Cleanup(func() {
		pool.Close()
		os.RemoveAll(spool)
	})
	check(t, os.Mkdir(filepath.Join(spool, "toy"), 0o700))
	return backend.Cluster{Name: "box", Spool: spool, Runner: pool}
}

func TestABackendMadeFromTheKitPassesTheSuite(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	program := filepath.Join(t.TempDir(), toyProgram)
	check(t, os.Symlink(self, program))
	cluster := thisMachine(t)
	paused := filepath.Join(cluster.Spool, "toy", "paused")
	congest := func(t *testing.T) func() {
		check(t, os.WriteFile(paused, nil, 0o600))
		return func() { check(t, os.Remove(paused)) }
	}
	backendtest.Suite{Program: program, Cluster: cluster, Congest: congest}.Run(t)
}

func TestThatBackendReadsNeitherDialect(t *testing.T) {
	source, err := os.ReadFile("toy_test.go")
	check(t, err)
	for _, word := range []string{"/sbatch", "/condor", "/crossover", "jobrace/plugins", ".Components", ".Job."} {
		if strings.Contains(string(source), word) {
			t.Errorf("it uses %s", word)
		}
	}
}

func TestThatBackendRunsJobsOfBothDialects(t *testing.T) {
	const script = "#!/bin/sh\necho $TOY_LIMITS $SLURM_CPUS_PER_TASK\n"
	cluster := thisMachine(t)
	program := filepath.Join(cluster.Spool, "program")
	check(t, os.WriteFile(program, []byte(script), 0o700))
	for dialect, words := range map[string]string{
		job.Slurm: "cpus-per-task=4 mem-per-cpu=2G gres=gpu:2 time=1:30:00",
		job.HTCondor: "request_cpus=4 request_memory=8192 request_gpus=2 allowed_execute_duration=5400 " +
			"executable=" + program,
	} {
		var options job.Options
		for word := range strings.FieldsSeq(words) {
			name, value, _ := strings.Cut(word, "=")
			options = append(options, job.Option{Name: name, Value: value})
		}
		output := filepath.Join(cluster.Spool, dialect+".out")
		var s backend.Submission
		s.Folder, s.AsHome = filepath.Join(cluster.Spool, dialect), true
		s.Job = job.Job{
			Dialect: dialect, Components: []job.Component{{Options: options}},
			Script: []byte(script), Dir: cluster.Spool, Stdout: job.Literal(output),
		}
		id, err := toy{}.Submit(t.Context(), cluster, s)
		check(t, err)
		state := awaitEnd(t, cluster, job.Handle{ID: id, Folder: s.Folder})
		got, err := os.ReadFile(output)
		check(t, err)
		if state != job.Completed || string(got) != "ncpus=4,mem=8192mb,ngpus=2,minutes=90 4\n" {
			t.Errorf("the %s job is %s, and printed %q", dialect, state, got)
		}
	}
}

func awaitEnd(t *testing.T, cluster backend.Cluster, handle job.Handle) job.State {
	for ; ; time.Sleep(50 * time.Millisecond) {
		statuses, err := toy{}.Status(t.Context(), cluster, []job.Handle{handle})
		check(t, err)
		if statuses[0].State.Ended() {
			return statuses[0].State
		}
	}
}

func TestAFailedSubmissionIsClassed(t *testing.T) {
	cluster := thisMachine(t)
	commands := kit.Commands{LostAnswers: []string{"cut\n" + kit.AtEnd}, PassingRefusals: []string{"full"}}
	for script, want := range map[string]error{
		"echo no such queue >&2; exit 1":      backend.ErrRefused,
		"echo cut >&2; echo no >&2; exit 1":   backend.ErrRefused,
		"echo the queue is full >&2; exit 1":  backend.ErrLater,
		"echo full, and then cut >&2; exit 1": nil,
		"echo no >&2; exit 137":               nil,
		"exit 1":                              nil,
	} {
		_, err := commands.Submit(t.Context(), cluster, "tsub", script)
		for _, class := range []error{backend.ErrRefused, backend.ErrLater} {
			if err == nil || errors.Is(err, class) != errors.Is(want, class) {
				t.Errorf("%s gave %#v, want the class %v", script, err, want)
			}
		}
	}
}

func TestAMissingSchedulerIsNamed(t *testing.T) {
	_, err := kit.Commands{Scheduler: "Toy", Names: "tsub|tstat"}.Run(t.Context(), thisMachine(t), "tstat")
	if err == nil || !strings.HasPrefix(err.Error(), "Toy was not found there: a login shell has no tstat ") {
		t.Error(err)
	}
}

func TestCallsThatComeDuringABatchShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches kit.Batches[int]
		var served [][]int
		var calls sync.WaitGroup
		release, failure := make(chan struct{}), errors.New("cut")
		for item := range 3 {
			calls.Go(func() {
				err := batches.Join("alpha", 0, item, func(items []int) error {
					<-release
					served = append(served, items)
					return failure
				})
				if !errors.Is(err, failure) {
					t.Errorf("call %d gave %v", item, err)
				}
			})
			synctest.Wait()
		}
		close(release)
		calls.Wait()
		if fmt.Sprint(served) != "[[0] [1 2]]" {
			t.Errorf("served %v", served)
		}
	})
}
