//go:build testbed

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// software is what ada has installed on alpha, with the real tools.
type software struct {
	// kinds are functions of testdata/software/install.sh. commands then run in her project, with no network.
	kinds, commands string
}

// install keeps the software in a folder of its own, for underlay.
func (u *user) install(s software) {
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		u.Skip("needs micromamba, to install from conda-forge")
	}
	u.patience *= 2
	folder := u.newHome("alpha", "software")
	install := exec.Command("unshare", "--mount", "testdata/software/install.sh", folder, u.name)
	install.Args = append(install.Args, strings.Fields(s.kinds)...)
	if output, err := install.CombinedOutput(); err != nil {
		u.Fatalf("installing %s: %v\n%s", s.kinds, err, output)
	}
	u.run("(set -e\n" + s.commands + "\n)")
}

// underlay puts the installed software below the ~ that newHome has made on alpha. That folder then holds only what
// changes, so nothing is copied, and a job that changes an environment shows in the comparison.
func (u *user) underlay(round string) {
	u.root("alpha", fmt.Sprintf("mkdir %[2]s.work && umount -l ~ada && "+
		"mount -t overlay -o lowerdir=%[1]s,upperdir=%[2]s,workdir=%[2]s.work overlay ~ada",
		u.shared("alpha-software"), u.shared("alpha-"+round)))
}

// isInstalledFolder tells a folder of the software, which underlay shows once Python has left a cache in it.
func (u *user) isInstalledFolder(name, _ string) bool {
	name, inHome := strings.CutPrefix(name, "~/")
	info, err := os.Stat(filepath.Join(u.Share, "rw", u.name, "alpha-software", name))
	return inHome && err == nil && info.IsDir()
}

// A use is one job's way to reach its software. before is typed ahead of sbatch, in a shell of its own.
type use struct{ before, script, want string }

// usedBy submits a job for each use, all at once. Each must travel, and its log has its name.
func (c twin) usedBy(uses map[string]use) twin {
	c.files = maps.Clone(c.files)
	var submissions, logs, want string
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		c.files[name+".sh"] = "#!/bin/bash\nset -e\n" + uses[name].script + "\n"
		submissions += fmt.Sprintf("(%s\nsbatch -Q -o %[2]s.log %[2]s.sh)\n", uses[name].before, name)
		logs += fmt.Sprintf("sed 's/^/%[1]s: /' %[1]s.log\n", name)
		for line := range strings.Lines(uses[name].want) {
			want += name + ": " + line
		}
	}
	c.commands, c.want = submissions+"finish\n"+logs+c.commands, want+c.want
	c.travels += len(uses)
	return c
}

const (
	// solve needs NumPy's compiled parts and its BLAS.
	solve  = "import numpy\nprint(numpy.linalg.solve([[2, 0], [0, 4]], [2, 8]))\n"
	solved = "[1. 2.]\n"
	// certificates are found by a prefix that is compiled into conda-forge's OpenSSL.
	certificates = "import os, ssl\nassert os.path.isfile(ssl.get_default_verify_paths().openssl_cafile)\n"
	// byShebang is a script of NumPy's, whose first line names the interpreter.
	byShebang = "numpy-config --version >/dev/null"

	condaHook = "source ~/miniforge3/etc/profile.d/conda.sh\n"
	fromWheel = " --quiet --no-index --find-links ~/wheels "
	uvOffline = `mkdir -p ~/.config/uv
printf 'no-index = true\nfind-links = ["%s"]\n' ~/wheels >~/.config/uv/uv.toml; `
)

// measured notes how many bytes alpha sends during some commands, for expectLittleSent.
func measured(commands string) string {
	const count = "cat /sys/class/net/eth0/statistics/tx_bytes"
	return "before=$(" + count + ")\n" + commands + "\necho $(($(" + count + ") - before)) >" + twinSignals + "sent\n"
}

// expectLittleSent allows far less than NumPy, which has over 30 MB.
func expectLittleSent(u *user) {
	u.Helper()
	if sent, err := strconv.Atoi(strings.TrimSpace(u.run("cat " + twinSignals + "sent"))); err != nil || sent > 3<<20 {
		u.Errorf("alpha sent %d bytes (%v)", sent, err)
	}
}

func TestTwinsWithSoftware(t *testing.T) {
	runTwins(t, map[string]twin{
		"conda": twin{
			software: &software{kinds: "conda"},
			prepare:  ": >~/.bashrc; ~/miniforge3/bin/conda init --quiet bash",
			files:    map[string]string{"solve.py": solve + certificates},
			unseen:   []string{"miniforge3/envs/sci", "miniforge3/pkgs", "miniforge3/conda-meta", ".conda", ".cache"},
			commands: "~/miniforge3/bin/conda install -qy --offline -n sci ~/six-*.tar.bz2 >/dev/null\n" +
				"echo 'python -c \"import six; print(six.__name__)\"' >>by-name.sh\n" +
				measured("sbatch -Q -o added.log by-name.sh; finish") + "cat added.log",
			travels: 1, want: solved + "six\n",
			check: func(u *user) {
				expectLittleSent(u)
				followTrainingRun(u)
			},
		}.usedBy(map[string]use{
			"by-name":   {script: condaHook + "conda activate sci\npython solve.py\n" + byShebang, want: solved},
			"by-bashrc": {script: "source ~/.bashrc\nconda activate sci\npython solve.py", want: solved},
			"by-hook": {
				script: "eval \"$(~/miniforge3/bin/conda shell.bash hook)\"\nconda activate sci\npython solve.py",
				want:   solved,
			},
			"by-path": {
				script: condaHook + "conda activate ~/envs/json\njq -n '\"ab\" | test(\"b\")'", want: "true\n",
			},
			"active": {before: condaHook + "conda activate sci", script: "python solve.py", want: solved},
			"conda-run": {
				before: condaHook, script: "conda run --no-capture-output -n sci python solve.py", want: solved,
			},
			"extension": {
				script: "~/miniforge3/envs/sci/bin/python -c 'import fast; print(fast.twice(21))'", want: "42\n",
			},
		}),
		"micromamba and pixi": twin{
			software: &software{kinds: "mamba pixi"},
			files:    map[string]string{"solve.py": solve + certificates},
			prepare:  "echo 'export MAMBA_ROOT_PREFIX=~/micromamba' >>~/.profile",
			unseen:   []string{".cache", ".mamba", ".pixi"},
		}.usedBy(map[string]use{
			"micromamba-activate": {
				script: "eval \"$(micromamba shell hook --shell bash)\"\nmicromamba activate small\npython solve.py",
				want:   solved,
			},
			"micromamba-run": {script: "micromamba run -n small python solve.py", want: solved},
			"pixi-run":       {script: "pixi run python solve.py\npixi run " + byShebang, want: solved},
			"pixi-install":   {script: "pixi install -q 2>/dev/null\npixi run python solve.py", want: solved},
			"pixi-task":      {script: "pixi run --quiet solve", want: solved},
		}),
		"pip and uv": twin{
			software: &software{"wheels model", `pip() { python3 "$(echo ~/wheels/pip-*.whl)/pip" "$@"; }
python3 -m venv --without-pip ~/venv
pip --python ~/venv install --no-compile` + fromWheel + `numpy huggingface_hub
pip install --user --break-system-packages --no-compile` + fromWheel + `numpy
` + uvOffline + `uv init --quiet --lib --name lab --vcs none; uv add --quiet numpy`},
			files: map[string]string{
				"solve.py": solve,
				"model.py": "import json, huggingface_hub\n" +
					"name = huggingface_hub.hf_hub_download('distilbert/distilgpt2', 'config.json')\n" +
					"print(json.load(open(name))['model_type'])\n",
			},
			// To uv, a folder that has risen from the underlay is a new one.
			prepare: "touch src/lab/__init__.py; uv sync --quiet",
			unseen:  []string{".cache/uv", ".venv"},
			commands: "sed -i s/Hello/Goodbye/ src/lab/__init__.py; sbatch -Q -o edited.log uv-editable.sh; finish\n" +
				"cat edited.log",
			travels: 1, want: "Goodbye from lab!\n",
		}.usedBy(map[string]use{
			"venv-by-path":   {script: "~/venv/bin/python solve.py\n~/venv/bin/" + byShebang, want: solved},
			"venv-activated": {script: "source ~/venv/bin/activate\npython solve.py\n" + byShebang, want: solved},
			"venv-active":    {before: "source ~/venv/bin/activate", script: "python solve.py", want: solved},
			"uv-run":         {script: "uv run -q solve.py", want: solved},
			"uv-editable": {
				script: "uv run -q python -c 'import lab; print(lab.hello())'", want: "Hello from lab!\n",
			},
			"uv-sync":     {script: "uv sync -q\nsource .venv/bin/activate\npython solve.py", want: solved},
			"pip-user":    {script: "python3 solve.py\n" + byShebang, want: solved},
			"model-cache": {script: "export HF_HUB_OFFLINE=1\n~/venv/bin/python model.py", want: "gpt2\n"},
		}),
		"R, a prefix and a container": twin{
			arrange: func(u *user) {
				u.installFromCondaForge("/opt/share/apptainer", "apptainer=1.4.5")
				u.installFromCondaForge("/opt/share/r", "r-base")
				const profile = "/etc/profile.d/software.sh"
				for _, site := range []string{"alpha", "beta"} {
					u.root(site, "echo 'PATH=$PATH:/opt/share/r/bin:/opt/share/apptainer/bin' >"+profile)
					u.Cleanup(func() { u.Do("", "root", site, "rm "+profile) })
				}
			},
			software: &software{"prefix", `cd /tmp; mkdir -p $$/{twice/R,image/{tmp,var/tmp,proc,dev,sys,etc}}; cd $$
printf 'Package: twice\nVersion: 1.0\n' >twice/DESCRIPTION; echo 'export(twice)' >twice/NAMESPACE
echo 'twice <- function(n) 2 * n' >twice/R/twice.R
mkdir -p "$(Rscript -e 'cat(Sys.getenv("R_LIBS_USER"))')"; R CMD INSTALL twice
touch image/etc/{passwd,group}; echo inside >image/mark
cp -L --parents /bin/{sh,cat} $(ldd /bin/{sh,cat} | grep -o '/[^ :]*so[^ ]*' | sort -u) image
mkdir ~/images; apptainer build ~/images/shell.sif image; rm -r /tmp/$$`},
			files:  map[string]string{"twice.R": "library(twice)\nwrite(twice(21), '')\n", "~/data/in": "input\n"},
			unseen: []string{".apptainer"},
		}.usedBy(map[string]use{
			"r-library":      {script: "Rscript twice.R", want: "42\n"},
			"prefix-by-path": {script: "~/opt/greet/bin/greet", want: "hello from a prefix\n"},
			"prefix-in-path": {before: "PATH=~/opt/greet/bin:$PATH", script: "greet", want: "hello from a prefix\n"},
			"apptainer-contained": {
				script: "apptainer --silent exec --contain ~/images/shell.sif sh -c 'echo ~/d*' | sed 's|.*/||'",
				want:   "d*\n",
			},
			"apptainer": {
				script: "apptainer --silent exec ~/images/shell.sif sh -c 'cat /mark ~/data/in; echo made >made'",
				want:   "inside\ninput\n",
			},
		}),
	})
}

// newVenvUser has NumPy and six in ~/venv on alpha, and a job.sh that prints six's version and whose it is.
func newVenvUser(t *testing.T, federation string, peers ...string) *user {
	u := newUser(t, federation)
	u.install(software{"wheels prefix", makeVenv})
	for _, site := range peers {
		u.newHome(site, "own")
	}
	u.write("job.sh", "#!/bin/bash\n"+saySix)
	return u
}

const (
	uvPip    = "~/.local/bin/uv pip install --python ~/venv" + fromWheel
	makeVenv = "python3 -m venv --without-pip ~/venv; " + uvPip + "numpy six==1.16.0"
	saySix   = "~/venv/bin/python -c 'import numpy, six; print(six.__version__)'\n"
)

// expectOnBeta runs job.sh there, and notes what that sends.
func (u *user) expectOnBeta(want string) {
	u.Helper()
	u.run("mkdir -p " + twinSignals + "\n" + measured("timeout 100 sbatch -Q --wait --race=beta -o log job.sh || exit"))
	u.expect("cat log", want)
}

func TestSoftwareIsSentOnceAndNeverChangesUnderAJob(t *testing.T) {
	u := newVenvUser(t, alphaAndBeta, "beta")
	// The later jobs do without this one.
	u.run("python3 -m venv --without-pip .venv")
	u.write("long.sh", "#!/bin/bash\n.venv/bin/python -c pass\n"+saySix+u.noteRun()+u.awaitRelease()+saySix)
	long := u.sbatch("--race=beta -o long.log long.sh")
	u.await("the long job's start", func() bool { return len(u.runs(long)) > 0 })
	u.expectOnBeta("1.16.0\n")
	expectLittleSent(u)
	if said := u.run("jobrace explain long.sh"); strings.Contains(said, "/u/ada/"+u.name+"/.venv") {
		t.Errorf("the tree's link passes for beta's own environment: %s", said)
	}

	u.run(uvPip + "six==1.17.0")
	u.expectOnBeta("1.17.0\n")
	expectLittleSent(u)
	u.release()
	u.awaitState(long, "completed")
	u.expect("cat long.log", "1.16.0\n1.16.0\n")
}

func TestAPeersOwnSoftwareIsUsedOnlyIfItIsTheSame(t *testing.T) {
	u := newVenvUser(t, alphaAndBeta, "beta")
	u.run("cd; tar -c wheels .local/bin/uv | ssh beta tar -x")
	u.on("beta", makeVenv)
	u.expectOnBeta("1.16.0\n")
	expectLittleSent(u)

	u.run(uvPip + "six==1.17.0")
	u.expectOnBeta("1.17.0\n")
	if own := u.on("beta", saySix); own != "1.16.0\n" {
		t.Errorf("beta's own environment now has six %s", own)
	}
}

func TestSoftwareStaysWhereItCannotRunOrIsNotWanted(t *testing.T) {
	const withZeta = alphaAndBeta + "  zeta: {scheduler: slurm, ssh: zeta}\n"
	u := newVenvUser(t, withZeta, "beta", "zeta")
	u.admin("busy", "alpha")
	u.run("mkdir -p ~/opt/git/lib; install -D /usr/bin/git ~/opt/git/bin/git; cp /usr/bin/git built")
	u.run(uvOffline + "uv init -q --bare; uv add -q --no-sync six; uv venv -q")
	for script, reason := range map[string]string{
		saySix:                                   "it lacks /usr/bin/python3",
		"~/opt/git/bin/git --version":            "~/opt/git needs version 2.38 of the C library",
		"./built --version":                      "version 2.38 of the C library",
		"~/opt/fixed/bin/greet":                  "share/greeting compiled in",
		"uv sync --all-extras; uv run python -V": "the job runs `uv sync --all-extras`",
	} {
		u.write("other.sh", "#!/bin/bash\n"+script+"\n")
		if said := u.run("jobrace explain --race=zeta other.sh"); !strings.Contains(said, "zeta stays out") ||
			!strings.Contains(said, reason) {
			t.Errorf("for %s explain does not say %s: %s", script, reason, said)
		}
	}
	u.awaitSibling(u.sbatch("--race=alpha,zeta job.sh"), "zeta", "skipped", "it lacks /usr/bin/python3")

	u.configure(strings.Replace(alphaAndBeta, "ssh: beta", "ssh: beta, software: off", 1))
	u.awaitSibling(u.sbatch("job.sh"), "beta", "skipped", "software: off")

	u.configure("max_send: 1MiB\n" + alphaAndBeta)
	reason := u.awaitSibling(u.sbatch("job.sh"), "beta", "skipped", "`jobrace sync job.sh`").Reason
	u.expectMatch(reason, `\d\d(\.\d)? MiB`)
	if kept := u.on("beta", "find -name 'numpy*'"); kept != "" {
		t.Errorf("beta was sent %s", kept)
	}
	u.run("jobrace sync job.sh")
	u.expectOnBeta("1.16.0\n")

	u.follow("", alphaAndBeta, []remedy{{
		script: "uv run -q python -c 'import six; print(six.__version__)'", advice: "run `uv sync` before you submit",
		commands: "uv sync --quiet", want: "1.17.0\n",
	}})
}
