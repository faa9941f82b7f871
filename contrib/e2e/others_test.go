//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// othersSoftware is what only alpha has, and ada cannot write. Its Spack answers `load --sh` as the real one does.
const othersSoftware = `mkdir /srv/others; cd /srv/others
mkdir -p solver/{bin,lib,share} loose spack/{bin,lib,share/spack,opt/tool/{bin,.spack}}; install -d -m 1777 /srv/anybody
program() { printf '#!/bin/bash\n%s\n' "$2" | install -D /dev/stdin "$1"; }
echo solved >solver/share/word; program solver/bin/solve 'cat /srv/others/solver/share/word'
echo beside >loose/word; program loose/run 'cat "${0%/*}/word"'
python3 -m venv --without-pip venv; echo 'print("theirs")' >"$(echo venv/lib/*/site-packages)/theirs.py"
touch spack/opt/tool/.spack/spec.json; program spack/opt/tool/bin/tool 'echo loaded'
program spack/bin/spack '[[ $* == "load --sh tool" ]] && echo "export PATH=/srv/others/spack/opt/tool/bin:$PATH;"'
echo 'PATH=/srv/others/spack/bin:$PATH; spack() {
if [[ $2 == --sh ]]; then command spack "$@"; else eval "$(command spack "$1" --sh "$2")"; fi; }' \
  >spack/share/spack/setup-env.sh
useradd -u 2001 -m -K HOME_MODE=755 bob; program ~bob/model/exe/model 'echo modelled'
mkdir ~bob/model/conf; echo 'PATH=/home/bob/model/exe:$PATH' >~bob/model/conf/profile; chown -R bob: ~bob`

func TestTwinsWithWhatIsNotTheUsersOwn(t *testing.T) {
	const (
		spack   = ". /srv/others/spack/share/spack/setup-env.sh\n"
		inVenv  = "python3 -c 'import sys; print(sys.prefix != sys.base_prefix)'"
		profile = "cp -a /etc/profile /etc/profile.saved; sed -i 's/^ *PATH=.*/:/' /etc/profile"
	)
	runTwins(t, map[string]twin{
		"others' software, a cache and /etc/profile": twin{
			arrange: func(u *user) {
				u.Cleanup(func() {
					u.Do("", "root", "alpha",
						"mv /etc/profile.saved /etc/profile; rm -r /srv/others /srv/anybody; userdel -r bob")
				})
				// Like Red Hat's, and unlike beta's, alpha's profile now keeps the PATH that it finds.
				u.root("alpha", "set -e; "+profile+"\n"+othersSoftware)
				u.installModule("alpha", "others")
				u.installModule("beta", "others")
			},
			files: map[string]string{
				"~/.cache/tables/a": "cached\n", "~/.local/bin/factor": "#!/bin/sh\necho mine\n",
				"inner": inVenv + "\n",
			},
			prepare: "python3 -m venv --without-pip ~/venv",
		}.usedBy(map[string]use{
			"site": {
				script: "top=/srv/others\n$top/solver/bin/solve\n/srv/others/loose/run\n" +
					"source $top/venv/bin/activate\npython -Bc 'import theirs'",
				want: "solved\nbeside\ntheirs\n",
			},
			"shadow": {before: "PATH=~/.local/bin:$PATH", script: "factor 6", want: "mine\n"},
			"module": {
				before: "PATH=~/venv/bin:$PATH; module load others",
				script: "source /etc/profile\ntool\nmodule load others\nsource activate\n" + inVenv,
				want:   "others\nTrue\n",
			},
			"colleague": {script: ". ~bob/model/conf/profile\nchrt --other 0 model", want: "modelled\n"},
			"spack": {
				script: spack + "(spack load tool; tool)\neval $(spack load --sh tool)\ntool", want: "loaded\nloaded\n",
			},
			"cache": {
				script: "cd /srv/anybody\nmkdir $SLURM_JOB_ID\nrsync -a ~/.cache/tables/ $SLURM_JOB_ID\n" +
					"cat $SLURM_JOB_ID/a\nrm -r $SLURM_JOB_ID",
				want: "cached\n",
			},
			"profile": {
				before: "source ~/venv/bin/activate", script: "source /etc/profile\n" + inVenv + "\nbash -l inner",
				want: "True\nTrue\n",
			},
		}),
	})
}

func TestEachRemedyForSoftwareGivesTheRightResult(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	// Home's venv is made from a Python that the peer has under another name.
	python := "/usr/bin/python-" + u.name
	u.root("alpha", "cp /usr/bin/python3 "+python)
	u.Cleanup(func() { u.Do("", "root", "alpha", "rm "+python) })
	const prints = `; echo "print('$(hostname)')" >$(echo ~/venv/lib/*/site-packages)/whose.py`
	u.run(python + " -m venv --without-pip ~/venv" + prints + `
touch pyproject.toml; mkdir ~/bin; printf '#!/bin/sh\necho ran\n' | install /dev/stdin ~/bin/uv`)
	const whose = "~/venv/bin/python -c 'import whose'"
	u.follow("", alphaAndBeta, []remedy{
		{script: whose, advice: "`paths: {" + python + ": PATH}`", value: "/usr/bin/python3", want: "alpha\n"},
		{
			script: whose, advice: "`assume: [~/venv]`", want: "beta\n",
			commands: "ssh beta bash <<'END'\npython3 -m venv --without-pip ~/venv" + prints + "\nEND",
		},
		{script: "~/bin/uv run job.py", advice: "`assume: [uv]`", want: "ran\n"},
	})
	u.configure(alphaAndBeta)
	if said := u.run("jobrace explain job.sh"); !strings.Contains(said, "run `uv sync` before you submit") {
		t.Error(said)
	}
}
