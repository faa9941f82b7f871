package engine

import (
	"strings"
	"testing"

	"jobrace/shared/job"
)

// The engines themselves run against real Slurm, in contrib/e2e.

func TestCommandsThatWorkOnlyAtHome(t *testing.T) {
	for body, want := range map[string]string{
		"sbatch next.sh": "calls sbatch",
		"[ $# = 0 ] && id=$(/usr/bin/sbatch \"$0\")":                             "calls sbatch",
		"snakemake -j 9 \\\n  --executor slurm":                                  "runs Snakemake",
		"python -m snakemake --profile=cluster":                                  "runs Snakemake",
		"nextflow -log x run nf-core/rnaseq":                                     "runs Nextflow",
		"dask worker tcp://10.0.0.1:8786":                                        "Dask worker",
		"jupyter lab --no-browser":                                               "Jupyter server",
		"srun batchspawner-singleuser jupyterhub-single":                         "JupyterHub",
		"ssh -R 80:localhost:80 $SLURM_SUBMIT_HOST":                              "must reach the machine",
		"me=$(scontrol show job $SLURM_JOB_ID | awk -F= '/Command=/{print $2}')": "its own path",

		"# Submit with: sbatch job.sh\ntrue # or sbatch -p gpu job.sh": "",
		"cat job.sbatch.log; echo $SLURM_SUBMIT_HOST":                  "",
		"snakemake --cores 8": "",
		"/usr/bin/python3 -m snakemake --target-jobs a: --executor slurm-jobstep --profile x": "",
		"jupyter nbconvert --execute notebook.ipynb":                                          "",
		"scontrol show job $SLURM_JOB_ID":                                                     "",
	} {
		got := Recognise(job.Job{Script: []byte("#!/bin/bash\n" + body + "\n")}).StaysHome
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("for %q the reason is %q, want %q", body, got, want)
		}
	}
}
