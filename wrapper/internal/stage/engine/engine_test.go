package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"jobrace/shared/job"
)

// The engines themselves run against real Slurm, in contrib/e2e.

func TestCommandsThatWorkOnlyAtHome(t *testing.T) {
	for body, want := range map[string]string{
		`echo "sbatch $next" >>later.sh`:                                         "calls sbatch",
		`echo next is $(sbatch next.sh)`:                                         "calls sbatch",
		"echo next is `sbatch next.sh`":                                          "calls sbatch",
		`echo ssh login sbatch x | sh`:                                           "on another machine",
		"grep -q done log || sbatch next.sh":                                     "calls sbatch",
		"pip install jupyter && jupyter lab":                                     "Jupyter server",
		"# old \\\nsbatch next.sh":                                               "calls sbatch",
		"sbatch next.sh":                                                         "calls sbatch",
		`echo "next is $(sbatch next.sh)"`:                                       "calls sbatch",
		`echo "sbatch next.sh" | bash`:                                           "calls sbatch",
		`echo "again"; sbatch next.sh`:                                           "calls sbatch",
		"[ $# = 0 ] && id=$(/usr/bin/sbatch \"$0\")":                             "calls sbatch",
		"snakemake -j 9 \\\n  --executor slurm":                                  "runs Snakemake",
		"python -m snakemake --profile=cluster":                                  "runs Snakemake",
		"nextflow -log x run nf-core/rnaseq":                                     "runs Nextflow",
		"nextflow \\\n  flows/align.nf -resume":                                  "runs Nextflow",
		"dask worker tcp://10.0.0.1:8786":                                        "Dask worker",
		"jupyter lab --no-browser":                                               "Jupyter server",
		"srun batchspawner-singleuser jupyterhub-single":                         "JupyterHub",
		"ssh -R 80:localhost:80 $SLURM_SUBMIT_HOST":                              "must reach the machine",
		"me=$(scontrol show job $SLURM_JOB_ID | awk -F= '/Command=/{print $2}')": "its own path",
		`work || scancel "$SLURM_ARRAY_JOB_ID"`:                                  "its array",
		"scontrol requeue ${SLURM_ARRAY_JOB_ID}_3":                               "its array",
		"scontrol update JobId=$SLURM_ARRAY_JOB_ID ArrayTaskThrottle=2":          "its array",

		"# Submit with: sbatch job.sh\ntrue # or sbatch -p gpu job.sh": "",
		"cat job.sbatch.log; echo $SLURM_SUBMIT_HOST":                  "",
		"snakemake --cores 8":    "",
		"nextflow lint align.nf": "",
		`scontrol requeue "${SLURM_ARRAY_JOB_ID}"_"$SLURM_ARRAY_TASK_ID"`:                     "",
		"scontrol show job $SLURM_ARRAY_JOB_ID":                                               "",
		`echo Starting sbatch script; echo "On $(hostname), the sbatch script" | tee log`:     "",
		`echo "Starting sbatch script $SLURM_JOB_ID" >>log`:                                   "",
		"cp job.sbatch $OUT; grep sbatch log":                                                 "",
		"cat <<E\nUsage: sbatch job.sh N\nE":                                                  "",
		"pip install jupyter notebook batchspawner":                                           "",
		`[ "$1" ] || { echo "usage: sbatch $0 <input>" >&2; exit 1; }`:                        "",
		"/usr/bin/python3 -m snakemake --target-jobs a: --executor slurm-jobstep --profile x": "",
		"jupyter nbconvert --execute notebook.ipynb":                                          "",
		"scontrol show job $SLURM_JOB_ID":                                                     "",
	} {
		j := job.Job{Script: []byte("#!/bin/bash\n" + body + "\n")}
		got := Recognise(j).StaysHome
		if want == callsSbatch[len("the script "):] && got != "" {
			t.Errorf("%q stays home: %s", body, got)
		}
		got = cmp.Or(got, Submits(j))
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("for %q the reason is %q, want %q", body, got, want)
		}
	}
}

func TestHelpersThatSubmitJobs(t *testing.T) {
	dir := t.TempDir()
	for name, source := range map[string]string{
		"next.sh":   "sbatch job.sh",
		"outer.sh":  "bash outer.sh; . ./next.sh",
		"serve.sh":  "jupyter lab",
		"loop.sh":   "./loop.sh",
		"launch.py": "subprocess.run(\n    [\"sbatch\", script])",
		"train.py":  "\"\"\"sbatch job.sh runs this.\"\"\"\n# os.system('sbatch job.sh')",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe.sh"), 0o600); err != nil {
		t.Fatal(err)
	}
	for body, culprit := range map[string]string{
		"./next.sh":                             "next.sh",
		"true && bash -e " + dir + "/next.sh":   "next.sh",
		`source "$SLURM_SUBMIT_DIR/outer.sh"`:   "next.sh",
		"srun -n 1 python3 -u \\\n launch.py 3": "launch.py",
		"if x; then ./next.sh>log; fi":          "next.sh",
		"x=`/opt/bin/python3.12 launch.py`":     "launch.py",
		`bash -c ". $PWD/next.sh"`:              "next.sh",

		"cp loop.sh next.sh; cat $(ls) next.sh": "",
		"python train.py":                       "",
		"cp next.sh results # ./next.sh":        "",
		"sh loop.sh; sh pipe.sh; ./missing.sh":  "",
	} {
		got := Submits(job.Job{Dir: dir, Script: []byte("#!/bin/bash\n" + body + "\n")})
		if culprit == "" && got != "" || culprit != "" && got != "in "+culprit+", "+callsSbatch {
			t.Errorf("for %q the reason is %q, want one that names %q", body, got, culprit)
		}
	}
	j := job.Job{Dir: dir, Script: []byte("#!/bin/bash\n./next.sh; sh serve.sh\n")}
	if got := HelperTie(j); !strings.HasPrefix(got, "in serve.sh, the script starts a Jupyter server") {
		t.Errorf("the reason to stay home is %q", got)
	}
}
