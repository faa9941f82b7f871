//go:build testbed

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// scratchOf holds each site's $SCRATCH. All of them also have a group's folder, and one of data that ada cannot write.
var scratchOf = map[string]string{"alpha": "/scratch/ada", "beta": "/lustre/ada", "delta": "/scratch/ada"}

const (
	labFolder  = "/proj/lab"
	dataFolder = "/data/ref"
)

// furnish gives a site empty folders until the test ends, and returns the host's names for them.
func (u *user) furnish(site, round string) map[string]string {
	scratch := scratchOf[site]
	onHost := map[string]string{}
	script := "echo export SCRATCH=" + scratch + " >/etc/profile.d/scratch.sh\n"
	for name, owner := range map[string]string{scratch: "ada", labFolder: "root -g ada -m 2775", dataFolder: "root"} {
		folder := u.shared(site + "-" + round + strings.ReplaceAll(name, "/", "-"))
		script += fmt.Sprintf("mkdir -p %[1]s; ! mountpoint -q %[1]s || umount -l %[1]s\n"+
			"install -d -o %[2]s %[3]s && mount --bind %[3]s %[1]s || exit\n", name, owner, folder)
		onHost[name] = filepath.Join(u.Share, strings.TrimPrefix(folder, "/opt/share"))
	}
	u.root(site, script)
	u.leaving = append(u.leaving, func() {
		u.Do("", "root", site, "rm -f /etc/profile.d/scratch.sh; umount -l "+scratch+" "+labFolder+" "+dataFolder)
	})
	return onHost
}

// withFolders are alpha and beta with such folders, and the federation file that init writes.
// The site's data is the same on both but for genome.fa, and for a file that all may write.
// The group's folder at home holds a colleague's.
var withFolders = func() *twinSites {
	sites := *slurmTwins
	sites.furnish = func(u *user, round string) map[string]string {
		u.furnish("beta", round)
		folders := u.furnish("alpha", round)
		for _, site := range []string{"alpha", "beta"} {
			u.root(site, "cd "+dataFolder+"; mkdir set; echo same >set/a; echo "+site[:4]+
				" | tee genome.fa >genome.fa.fai")
		}
		u.root("alpha", "install -m 666 /dev/null "+dataFolder+"/open; cd "+labFolder+
			"; mkdir bob; echo bob\\'s >bob/x")
		if round == "raced" {
			u.run("jobrace init --force beta && grep -q 'SCRATCH' $JOBRACE_CONFIG")
		}
		return folders
	}
	return &sites
}()

func runWithFolders(t *testing.T, cases map[string]twin) {
	for name, c := range cases {
		c.sites = withFolders
		cases[name] = c
	}
	runTwins(t, cases)
}

const (
	// submitLogged keeps ids out of what is printed.
	submitLogged = "sbatch -Q -o log job.sh"
	// train goes on for one epoch from its checkpoint.
	train = `epoch=$(cat "$dir/ckpt" 2>/dev/null || echo 0); mkdir -p "$dir"; echo $((epoch + 1)) >"$dir/ckpt"`
	// whereverItPoints finds a folder in ~ by a name that no reading can see.
	whereverItPoints = `import os, pathlib
folder = pathlib.Path(os.environ["emoh"[::-1].upper()]) / "stniopkcehc"[::-1]
folder.mkdir(exist_ok=True)
state = folder / "etats"[::-1]
state.write_text((state.read_text() if state.exists() else "") + "epoch\n")
`
)

func TestTwinsOfJobsThatWriteElsewhere(t *testing.T) {
	runWithFolders(t, map[string]twin{
		"above, in ~, in scratch, in a group's folder and behind a link": {
			files: bashJob(`set -e
mkdir -p ../results ~/kept $SCRATCH/runs/$SLURM_JOB_ID /scratch/$USER/spelt
echo 1 >../results/x; echo 2 >~/kept/x; echo 3 >$SCRATCH/runs/$SLURM_JOB_ID/x; echo 4 >/proj/lab/x
echo 5 >ckpt/x; echo 6 >/scratch/$USER/spelt/x; echo said`),
			prepare: "mkdir -p $SCRATCH/{ckpt,runs/old} ~/logs; echo old >$SCRATCH/runs/old/x; ln -s $SCRATCH/ckpt .",
			onPeer:  "mkdir kept; echo theirs | tee kept/x >/proj/lab/x",
			commands: "sbatch -Q -o ~/logs/%j job.sh; finish\n" +
				"cat ../results/x ~/kept/x $SCRATCH/runs/[0-9]*/x /proj/lab/x ckpt/x $SCRATCH/spelt/x ~/logs/*",
			travels: 1, want: "1\n2\n3\n4\n5\n6\nsaid\n",
			check: func(u *user) {
				const look = "cat kept/x /proj/lab/x; cd $SCRATCH; ls -A; find -name old; ls $(find -name ckpt)"
				if got := u.on("beta", look); got != "theirs\ntheirs\n.jobrace\nx\n" {
					u.Errorf("beta has %q", got)
				}
			},
		},
		"by names that Python computes": {
			files: bashJob("python3 save.py; python3 hidden.py", "hidden.py", whereverItPoints, "save.py",
				"from pathlib import Path\np = Path.home()/'ckpt'/'m.pt'\np.parent.mkdir()\np.write_text('model')\n"),
			commands: submitLogged + "; finish; cat ~/ckpt/m.pt ~/checkpoints/state log", travels: 1,
			want: "modelepoch\n",
		},
		"from a login shell, with the peer's own dot-files and environment": {
			files: map[string]string{"job.sh": `#!/bin/bash -l
. ~/.bashrc; source /etc/profile; source ~/venv/bin/activate
python -c 'import sys; print(sys.prefix != sys.base_prefix)' >$SCRATCH/venv; git config user.name >~/name
srun bash -c 'echo task >$SCRATCH/task'
`},
			prepare:  "python3 -m venv --without-pip ~/venv; git config --global user.name ada",
			onPeer:   "python3 -m venv --without-pip ~/venv; git config --global user.name ada",
			commands: submitLogged + "; finish; cat $SCRATCH/{venv,task} ~/name log", travels: 1,
			want: "True\ntask\nada\n",
		},
		"after a module that sets $SCRATCH": {
			files: bashJob("module load site; echo made >$SCRATCH/x\n" +
				"SCRATCH=~/own; module load site2; . ~/.bashrc; echo made >$SCRATCH"),
			arrange: func(u *user) {
				for _, site := range []string{"alpha", "beta"} {
					const file = " /usr/share/lmod/lmod/modulefiles/site"
					u.root(site, `echo 'setenv("SCRATCH", "`+scratchOf[site]+`")' >`+file+".lua; touch"+file+"2.lua")
					u.Cleanup(func() { u.Do("", "root", site, "rm"+file+"{,2}.lua") })
				}
			},
			commands: submitLogged + "; finish; cat $SCRATCH/x ~/own log", travels: 1, want: "made\nmade\n",
		},
		"over the results of an earlier sweep, from folders side by side": {
			files: bashJob(`i=$(basename $PWD); sleep $i; echo $i >>../all; rm tmp
echo new >~/results/$i.txt; echo new >$SCRATCH/runs/$i/x`, "~/results/1.txt", "an older one\n"),
			prepare: "mkdir -p {.,$SCRATCH/runs}/{1,2}; touch {1,2}/tmp; echo old >$SCRATCH/runs/1/x",
			commands: "for i in 1 2; do sbatch -Q -D $i -o log job.sh; done; finish; sort -o all all\n" +
				"cat all ~/results/* $SCRATCH/runs/*/x ?/log",
			travels: 2, want: "1\n2\nnew\nnew\nnew\nnew\n",
		},
		"new dot-files, and where home does not let them": {
			files: bashJob(`echo 1 >~/.last; mkdir ~/.app; echo 2 >~/.app/x; echo 3 >>/data/ref/open
for name in /proj/lab/bob/* /data/ref/genome.fa; do { echo x >$name.index; echo x >$name; } 2>/dev/null; done; :`),
			commands: submitLogged + "; finish; cat ~/.last ~/.app/x /data/ref/open /proj/lab/bob/*",
			travels:  1, want: "1\n2\n3\nbob's\n", warns: "may not be written at home",
		},
		"their own path into a file": {
			files:    bashJob("echo model >model.pt; echo $PWD/model.pt $SCRATCH/x ~/y >manifest.txt"),
			commands: submitLogged + "; finish; cat $(cut -d ' ' -f 1 manifest.txt)", travels: 1, want: "model\n",
		},
		"their own path into a binary file": {
			files:    bashJob(`printf '\0%s' $PWD >model.bin`),
			commands: submitLogged + "; finish; rm model.bin", travels: 1, warns: "model.bin holds paths of beta",
		},
	})
}

func TestTwinsOfJobsThatResume(t *testing.T) {
	onBetaAlphaBeta := submitLogged + "; finish; sbatch_home -Q -o log job.sh; finish; " + submitLogged + "; finish; "
	runWithFolders(t, map[string]twin{
		"on beta, alpha and beta, from scratch, where beta has an older checkpoint": {
			files:    bashJob("dir=$SCRATCH/runs/r2\n" + train),
			prepare:  "mkdir -p $SCRATCH/runs/r2; echo 10 >$SCRATCH/runs/r2/ckpt",
			onPeer:   "mkdir -p $SCRATCH/runs/r2; echo 3 >$SCRATCH/runs/r2/ckpt",
			commands: onBetaAlphaBeta + "cat $SCRATCH/runs/r2/ckpt", travels: 2, want: "13\n",
		},
		"on beta, alpha and beta, from a folder that only a sweep finds": {
			files:    bashJob("python3 hidden.py", "hidden.py", whereverItPoints),
			onPeer:   "mkdir checkpoints; echo stale >checkpoints/state",
			commands: onBetaAlphaBeta + "cat ~/checkpoints/state", travels: 2, want: "epoch\nepoch\nepoch\n",
		},
		"from a folder that they list, and with a file that they list": {
			files: bashJob("#JOBRACE fetch ~/checkpoints\n#JOBRACE send big/table\npython3 hidden.py; cat big/table",
				"hidden.py", whereverItPoints, "~/checkpoints/state", "begun\n", "big/table", "table\n",
				".jobraceignore", "big/\n"),
			commands: submitLogged + "; finish; cat ~/checkpoints/state log", travels: 1, want: "begun\nepoch\ntable\n",
		},
	})
}

func TestAJobThatMissedWhatHomeHasIsToldAndTheNextOneGetsIt(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.newHome("alpha", "one")
	u.newHome("beta", "one")
	u.on("alpha", "mkdir "+u.name+" checkpoints; echo begun >checkpoints/state; sleep 3")
	u.admin("busy", "alpha")
	u.write("hidden.py", whereverItPoints)
	u.awaitState(u.sbatch("-o log --wrap 'python3 hidden.py'"), "completed")
	u.expectMatch(u.run("cat log ~/checkpoints/state ~/checkpoints/state.jobrace-*"),
		"made /home/ada/checkpoints afresh.*\nbegun\nepoch\n$")
	u.run("jobrace status")
	u.awaitState(u.sbatch("-o log --wrap 'python3 hidden.py'"), "completed")
	u.expect("tail -n 2 ~/checkpoints/state", "begun\nepoch\n")
}

func TestJobsOfOneTreeChangeNoLinkThatAnotherUses(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	u.configure(alphaAndBeta)
	const data = "mkdir -p ~/out ~/%s/big; cd $_; echo 1 >1; echo 2 >2"
	u.on("beta", fmt.Sprintf(data, u.name))
	u.run("echo big/ >.jobraceignore; " + fmt.Sprintf(data, u.name))
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\nname=$(cat big/$1)\n"+u.awaitRelease()+"echo $name >~/out/$name\n")
	var ids []string
	for _, name := range []string{"1", "2"} {
		ids = append(ids, u.sbatch("job.sh "+name))
		u.awaitState(ids[len(ids)-1], "running")
	}
	u.configure(strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, assume: [~/out]", 1))
	reader := u.sbatch("--wrap 'ls ~/out'")
	u.await("the reader be kept out", func() bool {
		return strings.Contains(u.statuses(reader)[0].on("beta").Reason, "still uses home's version")
	})
	u.release()
	for _, id := range ids {
		u.awaitState(id, "completed")
	}
	u.expect("cat ~/out/*; ssh beta ls out", "1\n2\n")
}

func TestTwinsOfJobsThatReadElsewhere(t *testing.T) {
	const editable = `python3 -m venv --without-pip ~/venv
echo ~/code/fork >$(echo ~/venv/lib/*/site-packages)/__editable__.fork.pth`
	runWithFolders(t, map[string]twin{
		"data, a script and an editable install that differ on the peer": {
			files: bashJob(`cat ~/data/train.txt /data/ref/genome.fa /data/ref/set/a; ~/projB/run.sh
python3 -c 'import sys; print(open(sys.argv[1] + ".fai").read(), end="")' /data/ref/genome.fa
~/venv/bin/python -c 'import fork'`,
				"~/data/train.txt", "new data\n", "~/projB/run.sh", "#!/bin/bash\ncat $(dirname $0)/word\n",
				"~/projB/word", "new word\n", "~/code/fork/fork.py", "print('new fork')\n"),
			prepare: editable,
			onPeer: editable + "\nmkdir -p data projB code/fork; echo old data | tee data/train.txt >projB/word\n" +
				"echo 'print(0)' >code/fork/fork.py; echo 'echo old' | install /dev/stdin projB/run.sh",
			commands: submitLogged + "; finish; cat log", travels: 1,
			want: "new data\nalph\nsame\nnew word\nalph\nnew fork\n",
			check: func(u *user) {
				u.expectMatch(u.run("jobrace explain job.sh"), `(?s)footprint:\n.*/data/ref/genome.fa is mirrored\n`+
					`.*/data/ref/set/a is the same there\n.*~/code/fork is mirrored\n.*~/venv is the cluster's own\n`)
				got := u.on("beta", "cat data/train.txt; find .jobrace $SCRATCH -path '*/set/a' -type f")
				if got != "old data\n" {
					u.Errorf("beta has %q", got)
				}
			},
		},
		"a file of the mirror that was edited on the peer": {
			files: bashJob("cat rate", "rate", "home's\n"),
			commands: submitLogged + `; finish
ssh -o UpdateHostKeys=no beta "[ ! -d ${PWD##*/} ] || echo edited >${PWD##*/}/rate"; sleep 2
` + submitLogged + "; finish; head -n 1 log",
			travels: 2, want: "home's\n", warns: "rate had been changed there",
		},
		"their repository, of which the peer has an older clone": {
			files: bashJob("set -e; git rev-parse HEAD; git describe --tags --dirty; git status --short -uno\n"+
				"git diff; git remote get-url origin | grep -c example.org", "code.py", "one\n"),
			prepare: `export GIT_{AUTHOR,COMMITTER}_{NAME=ada,EMAIL=ada@example.org,DATE=2020-01-01T00:00:00Z}
git init -q; git add .; git commit -qm one; git tag v1; echo two >code.py
git remote add origin https://ada:hunter2hunter2@example.org/repo`,
			onPeer:   "git init $project; cd $project; git -c user.name=a -c user.email=a@b commit -m0 --allow-empty",
			commands: submitLogged + "; finish; grep -x -e v1-dirty -e ' M code.py' -e +two log; rm -rf .git",
			travels:  1,
			want:     "v1-dirty\n M code.py\n+two\n",
			check: func(u *user) {
				if found := u.on("beta", "grep -rl hunter2 .jobrace; :"); found != "" {
					u.Error("the password is in", found)
				}
			},
		},
		"their project, from a folder in it": {
			files: map[string]string{
				"pyproject.toml": "", "lib/__init__.py": "print(open(__file__[:-11] + 'word').read(), end='')\n",
				"lib/word": "found\n", "scripts/main.py": "import sys\nsys.path.append('..')\nimport lib\n",
				"scripts/job.sh": "#!/bin/bash\npython3 main.py; echo result >../out\n",
			},
			commands: "cd scripts; " + submitLogged + "; finish; cat log ../out", travels: 1, want: "found\nresult\n",
		},
		"what lists, tables, settings and defaults name": {
			files: bashJob("xargs cat <files.txt; python3 main.py table.csv conf.json conf.yaml", "main.py", `
import argparse, json, os
parser = argparse.ArgumentParser()
parser.add_argument("files", nargs=3)
parser.add_argument("--data", default="/home/ada/d/default")
args = parser.parse_args()
table, settings, yaml = (open(name).read() for name in args.files)
names = [table.split(",")[-1].strip(), json.loads(settings)["data"], args.data]
names += [os.path.expanduser(os.path.expandvars(line.split(": ")[1])) for line in yaml.splitlines()]
print(*(open(name).read() for name in names))
`,
				"files.txt", "/home/ada/d/list\n", "table.csv", "id,path\n1,/proj/lab/csv\n",
				"conf.json", `{"data": "/scratch/ada/json"}`, "conf.yaml", "a: ~/d/yaml\nb: ${SCRATCH}/yaml\n",
				"~/d/list", "1 ", "~/d/default", "4", "~/d/yaml", "5", "~/d/unnamed", "0"),
			prepare:  "printf 2 >/proj/lab/csv; printf 3 >$SCRATCH/json; printf 6 >$SCRATCH/yaml",
			commands: submitLogged + "; finish; cat log", travels: 1, want: "1 2 3 4 5 6\n",
		},
		"what both arms, bash -c, a variable, a module and a sourced file name": {
			files: bashJob(`source /etc/os-release
if [ -f ~/d/ckpt ]; then cat ~/d/then; else cat ~/d/else; fi
bash -c "cat $HOME/d/nested"; CMD="cat $HOME/d/variable"; srun $CMD; python3 -m pkg.x
export PATH=$PWD/bin:$PATH; tool; D=$HOME/shell; . "$D/lib.sh"`,
				"pkg/x.py", "print(open('/home/ada/d/module').read())\n", "bin/tool", "#!/bin/sh\ncat ~/d/tool\n",
				"~/shell/lib.sh", "cat ~/d/sourced\n", "~/d/ckpt", "", "~/d/then", "1", "~/d/else", "0", "~/d/nested",
				"2",
				"~/d/variable", " 3", "~/d/module", "4", "~/d/tool", "5", "~/d/sourced", "6"),
			commands: submitLogged + "; finish; cat log", travels: 1, want: "12 34\n56",
		},
		"a sourced file that calls sbatch": {
			files:    bashJob(`D=$HOME/shell; . "$D/lib.sh"`, "~/shell/lib.sh", "sbatch --version\n"),
			commands: submitLogged, travels: 1,
		},
		"a module that the peer lacks, after the system's settings": {
			files:    bashJob("source /etc/os-release\nif true; then module load solver; fi; tool"),
			arrange:  func(u *user) { u.installModule("alpha", "solver") },
			commands: submitLogged + "; finish; cat log", stays: "cannot load the module solver", want: "solver\n",
		},
		"words that only look like trouble": {
			files: bashJob(`echo "Starting sbatch script"; . ~/.bashrc; A=/proj/lab/a:/proj/lab/b; cat ${A/:/ }
[[ $1 ]] && pip install jupyter
[[ $1 ]] && conda create -n x && conda activate x
[[ $1 ]] && apptainer exec -B $PWD:/root/out image.sif ls /root/out
seff $SLURM_JOB_ID >/dev/null 2>&1 || :`),
			prepare:  "echo a >/proj/lab/a; echo b >/proj/lab/b",
			commands: submitLogged + "; finish; cat log", travels: 1, want: "Starting sbatch script\na\nb\n",
		},
	})
}

func TestTwinsOfJobsBesideOldRuns(t *testing.T) {
	// A sparse file weighs for the limit, and is not read for the comparison.
	const old, result = "mkdir -p outputs/old; truncate -s 1200M outputs/old/model", "; finish; rm outputs/old/model; "
	runWithFolders(t, map[string]twin{
		"that are too large to send": {
			files:   bashJob("mkdir outputs/$SLURM_JOB_ID; echo new >outputs/$SLURM_JOB_ID/model"),
			prepare: old, commands: submitLogged + result + "cat outputs/*/model", travels: 1, want: "new\n",
		},
		"that are ignored": {
			files: bashJob("python3 -c 'open(\"stuptuo\"[::-1] + \"/new\", \"w\").write(\"new\")'",
				".jobraceignore", "outputs/\n"),
			prepare: old, commands: submitLogged + result + "cat outputs/new", travels: 1, want: "new",
		},
		"of another project, which the federation file lists": {
			files:    bashJob("echo ran"),
			prepare:  "mkdir ~/other; truncate -s 1200M ~/other/set; echo 'send: [~/other]' >>$JOBRACE_CONFIG",
			commands: submitLogged + "; finish; rm ~/other/set; cat log", travels: 1, want: "ran\n",
		},
	})
}

func TestTwinsOfALaptopsJob(t *testing.T) {
	sites := *slurmTwins
	sites.home, sites.federation = "laptop", strings.Replace(viaAlpha, "ssh: beta", "ssh: beta, %s", 1)
	sites.nextID = "ssh -o UpdateHostKeys=no alpha " + shell.Quote(sites.nextID)
	sites.ends = "sacct -XnP -o JobID,State,ExitCode -j $1 | grep -E 'COMPLETED|FAILED'"
	sites.queue = "alpha"
	sites.furnish = func(u *user, round string) map[string]string {
		u.newHome("alpha", round)
		u.on("alpha", "echo right | tee same >only; python3 -m venv --without-pip venv")
		u.on("beta", "echo right >same")
		return nil
	}
	const command = "sbatch -Q --wait -o log job.sh; cat log"
	runTwins(t, map[string]twin{
		"whose data the peer has too": {
			sites: &sites, files: bashJob("cat ~/same"), commands: command, travels: 1, want: "right\n",
		},
		"whose data only home has": {
			sites: &sites, files: bashJob("cat ~/only"), commands: command, stays: "which alpha has", want: "right\n",
		},
		"whose environment only home has": {
			sites: &sites, files: bashJob(". ~/venv/bin/activate; type -p python3"), commands: command,
			stays: "which alpha has",
			want:  "/home/ada/venv/bin/python3\n",
		},
	})
}

func TestTwinsOfAPoolsJobThatRunsInItsFolder(t *testing.T) {
	runTwins(t, map[string]twin{"and reads and writes outside it": {
		sites: toSlurm,
		files: bashJob("cat ../data/in >$HOME/out; echo 2 >../beside", "~/data/in", "home's\n",
			"job.sub", "executable = job.sh\ngetenv = HOME\nshould_transfer_files = NO\noutput = log\nqueue\n"),
		onPeer:   "mkdir data; echo stale >data/in",
		commands: "condor_submit -terse job.sub >/dev/null; finish; cat ~/out ~/beside log", travels: 1,
		want: "home's\n2\n",
	}})
}
