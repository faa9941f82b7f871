//go:build testbed

package e2e

import (
	"jobrace/contrib/readme"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const flowsPrefix = "/opt/share/flows"

var flows installation

// provideFlows gives both sites conda and Apptainer, and home Nextflow and the packages of Snakemake.
func provideFlows(u *user) {
	if _, err := exec.LookPath("mvn"); err != nil && os.Getenv("CI") == "" {
		u.Skip("needs Maven, to install Nextflow from Maven Central")
	}
	u.installFromCondaForge("/opt/share/apptainer", "apptainer=1.4.5")
	flows.provide(u, flowsPrefix, func(folder string) *exec.Cmd {
		return exec.Command("testdata/flows/install.sh", folder, flowsPrefix)
	})
	const profile = "/etc/profile.d/flows.sh"
	for _, site := range []string{"alpha", "beta"} {
		u.root(site, "echo 'PATH=$PATH:"+flowsPrefix+"/commands:/opt/share/apptainer/bin; "+
			"export CONDA_OFFLINE=true' >"+profile)
		u.Cleanup(func() { u.Do("", "root", site, "rm "+profile) })
	}
}

// noTrace prints whatever jobrace has had to say or to keep apart in the folders that a twin does not compare.
const noTrace = "find . -name '*.jobrace-*'; ! grep -rs 'jobrace: warning' ."

// Beta has nothing of ada's: her Snakemake, her environments and her image are carried.
func TestTwinsWithSoftwareInWorkflows(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile("testdata/flows/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	sites := *slurmTwins
	sites.unraced = "export JOBRACE=off\n"
	makeSoftware := "bash <<'END'\n" + read("software.sh") + "END\n"
	snakemake := guidedEngine(readme.Guide(t, "engines.md#Snakemake"))
	nextflow := guidedEngine(readme.Guide(t, "engines.md#Nextflow"))
	runTwins(t, map[string]twin{
		"Snakemake": {
			sites: &sites, arrange: provideFlows,
			software: &software{commands: makeSoftware + "python3 -m venv --without-pip ~/venv\n" +
				"cp -r " + flowsPrefix + "/snakemake/. ~/venv/lib/python3*/site-packages\n" +
				"~/venv/bin/python -m snakemake --version"},
			files: map[string]string{
				"Snakefile": read("Snakefile"), "rules/software.smk": read("software.smk"),
				"greet.yaml":             "dependencies: [greet]\n",
				"greet.linux-64.pin.txt": "@EXPLICIT\nfile:///home/ada/noarch/greet-1-0.tar.bz2\n",
				"~/data/in":              "input\n", "~/other/in": "bound\n",
			},
			unseen: []string{".snakemake", ".cache", ".conda", ".apptainer"},
			commands: "~/venv/bin/python -m " + snakemake.command + ` \
  --apptainer-args "--bind $HOME/other:/bound" --default-resources slurm_partition=main mem_mb=100 \
  --slurm-no-account --slurm-keep-successful-logs --slurm-init-seconds-before-status-checks 1 \
  --seconds-between-status-checks 1 &>.snakemake.log || tail -n 40 .snakemake.log .snakemake/slurm_logs/*/*
rm .snakemake.log; cat all.txt; ls .snakemake/incomplete; ls -d .snakemake/conda/*/ | wc -l
! grep -r 'Creating conda' .snakemake/slurm_logs; ` + noTrace,
			check: func(u *user) {
				// Only one of the two steps uses the environment in the project.
				u.expect("ssh beta ls .jobrace/trees | wc -l", "1\n")
				snakemake.followRest(u)
			},
			travels: 2, want: "hello from conda\ninput\nhello from an image\nbound\n1\n",
		},
		"Nextflow": {
			sites: &sites, arrange: provideFlows,
			software: &software{commands: makeSoftware + "conda create -qy -p ~/envs/greet ~/noarch/greet-1-0.tar.bz2"},
			files: map[string]string{
				"main.nf": read("main.nf"), "nextflow.config": nextflow.settings + read("nextflow.config"),
				"bin/shout": "#!/bin/sh\ntr a-z A-Z\n", "~/data/a": "one\n", "~/data/b": "two\n",
			},
			unseen: []string{"work", ".nextflow", ".cache", ".conda", ".apptainer", "envs/greet/conda-meta"},
			commands: strings.Replace(nextflow.command, " ", " -quiet -log work/log ", 1) +
				" -ansi-log false | grep -v 'Execution is retried'\n" +
				"cat results/all.txt; find work -xtype l; cut -f 5,6 work/trace.txt | sort\n" +
				"! grep -rls /u/ada work; " + noTrace,
			travels: 4, check: nextflow.followRest,
			want: "said in a task\nhello from conda\nONE\nhello from conda\nTWO\n" +
				"hello from an image\nCOMPLETED\t0\nCOMPLETED\t0\nCOMPLETED\t0\nFAILED\t3\nstatus\texit\n",
		},
	})
}
