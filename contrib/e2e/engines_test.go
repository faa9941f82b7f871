//go:build testbed

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const enginesPrefix = "/opt/share/engines"

// An installation is a large folder in /opt/share. It is made on one bed, and the others link to its files.
type installation struct {
	sync.Mutex
	folder string
}

var engines installation

// provide gives the user's bed the folder prefix. install returns the command that makes it under the host's name.
func (i *installation) provide(u *user, prefix string, install func(folder string) *exec.Cmd) {
	i.Lock()
	defer i.Unlock()
	folder := filepath.Join(u.Share, filepath.Base(prefix))
	done := filepath.Join(folder, "installed")
	if _, err := os.Stat(done); err != nil {
		command := install(folder)
		if i.folder != "" {
			command = exec.Command("cp", "--archive", "--link", "--force", "--no-target-directory", i.folder, folder)
		}
		output, err := command.CombinedOutput()
		if err == nil {
			err = os.WriteFile(done, nil, 0o644)
		}
		if err != nil {
			u.Fatalf("installing %s: %v\n%s", prefix, err, output)
		}
	}
	i.folder = folder
}

// installEngines puts the engines that Debian lacks where every site sees them, and their programs in
// the project folder.
func (u *user) installEngines() {
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		u.Skip("needs micromamba, to install submitit, dask-jobqueue and Parsl from conda-forge")
	}
	programs, _ := filepath.Glob("testdata/*.py")
	for _, name := range programs {
		program, err := os.ReadFile(name)
		if err != nil {
			u.Fatal(err)
		}
		u.write(filepath.Base(name), string(program))
	}

	engines.provide(u, enginesPrefix, func(folder string) *exec.Cmd {
		return exec.Command(
			"micromamba", "create", "--yes", "--quiet",
			"--prefix", folder,
			"--relocate-prefix", enginesPrefix,
			"--override-channels", "--channel", "conda-forge",
			"python=3.13",
			"submitit=1.5.4",
			"dask-jobqueue=0.9.0",
			"parsl=2026.4.20",
			"mypy=1.20",
		)
	})
}

// expectAllRanOn checks the number of races, and that one cluster completed them all.
func (u *user) expectAllRanOn(cluster string, races int) {
	u.Helper()
	all := u.statuses()
	if len(all) != races {
		u.Errorf("%d races, want %d", len(all), races)
	}
	for _, s := range all {
		if s = u.awaitState(s.ID, "completed"); s.Winner != cluster {
			u.Errorf("status %+v", s)
		}
	}
}

// Debian's Snakemake 7 learns of a job's end from a marker file. flows_test.go has the current one.
func TestSnakemake7FinishesAStepOnAPeer(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("Snakefile", "rule sort:\n    input: 'numbers'\n    output: 'sorted'\n"+
		"    shell: '(sort {input}; hostname) >{output}'\n")
	u.write("numbers", "2\n1\n")
	u.run("timeout 200 snakemake --jobs 1 --cluster sbatch")
	u.expect("cat sorted", "1\n2\nbeta\n")
	u.expectAllRanOn("beta", 1)
}

func (u *user) runPython(name, want string) {
	u.Helper()
	u.expect("PATH=$PATH:"+enginesPrefix+"/bin; timeout 150 "+enginesPrefix+"/bin/python "+name, want)
}

// This runs here because only here are the libraries that the programs import.
func TestThePythonProgramsPassMypy(t *testing.T) {
	u := newUser(t, "")
	u.installEngines()
	u.run("nice " + enginesPrefix + "/bin/mypy --disallow-untyped-defs --follow-untyped-imports " +
		"--cache-dir=/dev/null *.py")
}

func TestSubmititGetsItsResultsFromAPeer(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.installEngines()
	u.admin("busy", "alpha")
	u.runPython("submitit_tasks.py", "total=5 host='beta' same_id=True logged=True runs=2\n[(11, True), (22, True)]\n")
	u.expectAllRanOn("beta", 3)
}

func TestDaskAndParslWorkersStayHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.installEngines()
	for i, engine := range []string{"Dask", "Parsl"} {
		u.runPython(strings.ToLower(engine)+"_worker.py", "alpha\n")
		all := u.statuses()
		explained := slices.ContainsFunc(all, func(s status) bool {
			return s.on("beta").State == "skipped" && strings.Contains(s.on("beta").Reason, engine+" worker")
		})
		if len(all) != i+1 || !explained {
			t.Errorf("no reason names %s: %+v", engine, all)
		}
	}
}
