package needs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestWhichJobsMustBeWhereTheirChildrenAre(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"bare.sh": "prog", "own.slurm": "module load gcc\nprog", "path.py": `run(["/usr/bin/sbatch", s])`,
		"wait.py": "run(['sbatch',\n '--wait', s])",
		"pool.py": "SLURMCluster(cores=1)", "next.py": `run(["sbatch", s])`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for body, want := range map[string]string{
		"sbatch $0":      "",
		"python next.py": "",
		"/usr/bin/sbatch --wait-all-nodes=1 bare.sh":           "",
		"squeue -h -j $SLURM_JOB_ID -o %L; sbatch bare.sh":     "",
		"id=$(sbatch --parsable bare.sh); scancel $id":         "",
		"module load gcc; sbatch \"$0\"":                       "",
		"ml gcc; sbatch $SLURM_SUBMIT_DIR/own.slurm":           "",
		"conda activate x\necho then sbatch it\nsbatch $0":     "",
		"module load gcc\nsbatch bare.sh":                      "would not inherit",
		"sbatch -Q \\\n --wait bare.sh":                        "sbatch --wait",
		"sbatch -QW bare.sh":                                   "sbatch --wait",
		"ml gcc\nsbatch ${SLURM_JOB_NAME}":                     "",
		"ml gcc\ncat <<E >$s\nml gcc\nE\nsbatch $s":            "",
		"cat >\"$s\" <<E\nprog\nE\nml gcc\nsbatch $s":          "would not inherit",
		"ml gcc\ncat <<E >$t\nml gcc\nE\nsbatch $s":            "would not inherit",
		"python wait.py":                                       "in wait.py, the job calls sbatch --wait",
		"sbatch bare.sh\nwhile squeue -hn x; do sleep 9; done": "asks after other jobs",
		`pipeline --cluster "sbatch -n 1"`:                     "another program",
		"python path.py":                                       "by its path",
		"python pool.py":                                       "in pool.py, the job submits others with SLURMCluster",
	} {
		j := job.Job{Name: "own.slurm", Dir: dir, Script: []byte("#!/bin/bash\n" + body + "\n")}
		got := ReadCode(j).TieToChildren(true)
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("for %q the reason is %q, want %q", body, got, want)
		}
	}
	if got := ReadCode(job.Job{Script: []byte("#!/bin/sh\nsqueue --me\n")}).TieToChildren(false); got != "" {
		t.Errorf("a job that submits nothing stays because %s", got)
	}
}
