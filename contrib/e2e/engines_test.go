//go:build testbed

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const enginesPrefix = "/opt/share/engines"

// engines remembers a bed that has the engines, so that the others can link to its files.
var engines struct {
	sync.Mutex
	folder string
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

	engines.Lock()
	defer engines.Unlock()
	folder := filepath.Join(u.Share, filepath.Base(enginesPrefix))
	done := filepath.Join(folder, "installed")
	if _, err := os.Stat(done); err != nil {
		install := exec.Command(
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
		if engines.folder != "" {
			install = exec.Command("cp", "--archive", "--link", "--force", "--no-target-directory",
				engines.folder, folder)
		}
		output, err := install.CombinedOutput()
		if err == nil {
			err = os.WriteFile(done, nil, 0o644)
		}
		if err != nil {
			u.Fatalf("installing the engines: %v\n%s", err, output)
		}
	}
	engines.folder = folder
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

func TestSnakemakeFinishesAWorkflowOnAPeer(t *testing.T) {
	t.Parallel()
	const rules = `rule count:
    input: "sorted.txt"
    output: "count.txt"
    shell: "(head -n 1 {input}; hostname) >{output}"
rule sort:
    input: "numbers.txt"
    output: "sorted.txt"
    shell: "sort {input} >{output}"
`
	for name, mode := range map[string]string{
		"slurm":   "--slurm --default-resources slurm_partition=main",
		"cluster": "--cluster sbatch",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, alphaAndBeta)
			u.admin("busy", "alpha")
			u.write("Snakefile", rules)
			u.write("numbers.txt", "2\n1\n")
			u.run("timeout 200 snakemake --jobs 2 " + mode)
			u.expect("cat count.txt", "1\nbeta\n")
			u.expectAllRanOn("beta", 2)
		})
	}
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

// Nextflow is not run here: this is the shape of its task folders, its submission and its poll.
func TestNextflowsSubmitAndPollSequence(t *testing.T) {
	u := newUser(t, threeSites)
	u.admin("busy", "alpha", "gamma")
	project := "/home/ada/" + u.name
	task := project + "/work/cd/02"
	u.run("mkdir -p work/ab/01 work/cd/02; echo upstream >work/ab/01/input.txt")
	u.write(task+"/.command.sh", "cat input.txt >output.txt; hostname")
	u.write(task+"/.command.run", fmt.Sprintf(`#!/bin/bash
#SBATCH -J nf-copy_(1)
#SBATCH -o %[2]s/.command.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
nxf_stage() {
    ln -s %[1]s/work/ab/01/input.txt input.txt
}
trap 'printf $? >%[2]s/.exitcode' EXIT
touch %[2]s/.command.begin
nxf_stage
%[3]s/bin/bash -ue %[2]s/.command.sh
`, project, task, u.awaitRelease()))
	reply := u.run("cd " + task + "; sbatch .command.run 2>&1")
	id := strings.TrimSpace(strings.TrimPrefix(reply, "Submitted batch job "))
	const poll = "squeue --noheader -o '%i %t' -t all -p main -u ada"
	shows := func(state string) bool { return slices.Contains(strings.Split(u.run(poll), "\n"), id+" "+state) }
	u.awaitSibling(id, "beta", "skipped", "under the same name")
	if !shows("PD") {
		t.Errorf("the poll shows %q", u.run(poll))
	}
	u.admin("free", "gamma")
	u.await("the poll show R", func() bool { return shows("R") })
	u.release()
	u.expect(
		"cd "+task+"; timeout 50 sh -c 'until [ -s .exitcode ]; do sleep 0.01; done'; "+
			"cat output.txt .command.log .exitcode",
		"upstream\ngamma\n0",
	)
	u.await("the poll show CD", func() bool { return shows("CD") })
}

// Cylc is not run here either. It submits from the home folder, which must not be sent anywhere.
func TestCylcsSubmitAndPollSequence(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	u.write("job", "#!/bin/bash -l\n#SBATCH --output="+u.name+"/job.out\n#SBATCH -p gpu\n#SBATCH hetjob\n"+
		"#SBATCH -p main\n"+
		"export CYLC_VERSION=8.2.3\n"+u.noteRun()+"echo succeeded")
	reply := u.run("cd; sbatch ~/" + u.name + "/job")
	id := strings.TrimSpace(strings.TrimPrefix(reply, "Submitted batch job "))
	u.awaitSibling(id, "beta", "skipped", "Cylc task")
	u.expect("squeue -h -j "+id+" | awk '{print $1}' | sort", id+"+0\n"+id+"+1\n")
	u.admin("free", "alpha")
	u.await("the rows go", func() bool { return u.run("squeue -h -j "+id) == "" })
	u.expect("cat job.out", "succeeded\n")
	u.expectRuns(id, "alpha")
	u.on("beta", "test ! -e "+u.name)
}
