//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// A remedy is what explain advises for a job that a peer cannot take, and how its user follows the advice.
type remedy struct {
	// script is the job, and advice a part of what explain says of it. If that is in backquotes it is a setting, which
	// is added to the peer's entry, or to the top of the file; value stands for its PATH or VALUE.
	script, advice, value string
	// commands do what else it says. want is the job's output at home.
	commands, want string
	// top holds more lines for the start of the federation file.
	top string
}

// follow tries each remedy by itself, with a federation file that has top at its start.
func (u *user) follow(top, federation string, remedies []remedy) {
	for _, r := range remedies {
		u.configure(top + r.top + federation)
		u.write("job.sh", "#!/bin/bash\nset -e\n"+r.script+"\n")
		if said := u.run("jobrace explain job.sh"); !strings.Contains(said, "beta stays out") ||
			!strings.Contains(said, r.advice) {
			u.Errorf("for %s explain does not advise %s: %s", r.script, r.advice, said)
			continue
		}
		if setting, isSetting := strings.CutPrefix(strings.TrimSuffix(r.advice, "`"), "`"); isSetting {
			setting = strings.NewReplacer("PATH}", r.value+"}", "VALUE}", r.value+"}").Replace(setting)
			switch key, _, _ := strings.Cut(setting, ":"); key {
			case "max_send", "max_files":
				u.configure(setting + "\n" + federation)
			case "send":
				u.configure(top + setting + "\n" + federation)
			default:
				u.configure(top + strings.Replace(federation, "ssh: beta", "ssh: beta, "+setting, 1))
			}
		}
		u.run(":\n" + r.commands)
		if said := u.run("jobrace explain job.sh"); !strings.Contains(said, "beta would get") {
			u.Errorf("for %s, %s is not enough: %s", r.script, r.advice, said)
			continue
		}
		u.awaitState(u.sbatch("--race=beta -o log job.sh"), "completed")
		u.expect("cat log", r.want)
	}
}

// newAccount is a user with a ~ of their own on the sites, and a project named p.
func newAccount(t *testing.T, site string, others ...string) *user {
	u := newUserOn(t, site, "")
	for _, at := range append(others, site) {
		u.newHome(at, "own")
	}
	u.on(site, "mkdir "+u.name)
	return u
}

func TestEachRemedyForWhatAPeerLacksGivesTheRightResult(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	tool := "/usr/local/" + u.name
	for site, folder := range map[string]string{"alpha": tool, "beta": tool + "-b"} {
		u.root(site, "mkdir "+folder+"; echo tool >"+folder+"/word")
		u.Cleanup(func() { u.Do("", "root", site, "rm -r "+folder) })
	}
	u.run(`mkdir big ~/.config ~/keys ~/fork; echo big/ >.jobraceignore; echo table | tee big/{1,2} >~/.config/rc
echo secret >~/keys/id_rsa; echo 'print("fork")' >~/fork/fork.py
python3 -m venv --without-pip ~/dev; echo ~/fork >$(echo ~/dev/lib/*/site-packages)/__editable__.fork.pth
echo export CUDA_HOME=` + tool + ` >>~/.profile; seq -f ': %g' 50000 >long.sh
cp /bin/true ~/riscv; printf '\363' | dd of=~/riscv bs=1 seek=18 conv=notrunc status=none
mkdir -m 700 ~/closed; echo mine >~/closed/x
git init -q; git -c user.name=a -c user.email=a@b commit -qm one --allow-empty`)
	u.on("beta", "touch .last; mkdir -m 2775 closed")
	u.run("echo ~/fork/fork.py >" + u.shared("list.txt") + "; ln -s ~/fork " + u.shared("link"))
	project := "~/" + u.name
	u.follow("", alphaAndBeta, []remedy{
		{script: "cat big/1", advice: "`send: [" + project + "/big/1]`", want: "table\n"},
		{script: "wc big/2 >/dev/null 2>&1 | cat", advice: "`assume: [" + project + "/big/2]`"},
		{script: "cat ~/.config/rc", advice: "`send: [~/.config/rc]`", want: "table\n"},
		{script: "echo >~/.last", advice: "`assume: [~/.last]`"},
		{script: "cat ~/keys/id_rsa", advice: "`send: [~/keys/id_rsa]`", want: "secret\n"},
		{
			script: "cat " + tool + "/word", advice: "`paths: {" + tool + "/word: PATH}`", value: tool + "-b/word",
			want: "tool\n",
		},
		{script: "cat $CUDA_HOME/word", advice: "`env: {CUDA_HOME: VALUE}`", value: tool + "-b", want: "tool\n"},
		{
			script: "export PYTHONPATH=lib; ~/dev/bin/python -c 'import fork'", advice: "add `:$PYTHONPATH`",
			commands: "sed -i 's/=lib/&:$PYTHONPATH/' job.sh", want: "fork\n",
		},
		{
			script: "grep -rh print ~", advice: "name the folders in it that it reads",
			commands: "sed -i 's|~|~/fork/*.py|' job.sh", want: "print(\"fork\")\n",
		},
		{
			script: "cat ~ada/fork/fork.py", advice: "write ~", commands: "sed -i s/~ada/~/ job.sh",
			want: "print(\"fork\")\n",
		},
		{
			script: "xargs cat <" + u.shared("list.txt"), advice: "use relative paths or $HOME in it",
			commands: "echo ../fork/fork.py >" + u.shared("list.txt"), want: "print(\"fork\")\n",
		},
		{
			script: "cat " + u.shared("link/fork.py"), advice: "name that by its own path",
			commands: "sed -i 's|/opt.*link|~/fork|' job.sh", want: "print(\"fork\")\n",
		},
		{script: "~/riscv 2>/dev/null | cat", advice: "`assume: [~/riscv]`"},
		{
			script: "cat ~/closed/x", top: "send: [~/closed]\n", advice: "run `chmod go= /u/ada/closed` there",
			commands: "ssh beta chmod go= /u/ada/closed", want: "mine\n",
		},
		{script: ". long.sh; echo read", advice: "`assume: [unread]`", want: "read\n"},
		{script: "git pull -q 2>/dev/null | cat", advice: "`assume: [" + project + "/.git]`"},
	})
}

func TestEachRemedyForTooMuchToSendGivesTheRightResult(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	u.run("for set in ~/{a,b,c}; do mkdir $set; truncate -s 3M $set/x; done")
	const limit, size = "max_send: 1MiB\n", "3145728\n"
	u.follow(limit, alphaAndBeta, []remedy{
		{script: "cat ~/a/* | wc -c", advice: "`max_send: 4 MiB`", want: size},
		{script: "find ~/b -type f -printf '%s\\n'", advice: "`send: [~/b]`", commands: "jobrace sync", want: size},
		{
			script: "cd; find b -type f -printf '%s\\n'", top: "send: [~/b]\n", advice: "write it as ~/b",
			commands: "sed -i 's|find b|find ~/b|' job.sh", want: size,
		},
		{script: "wc -c <~/c/x", advice: "has not the same at /u/ada/c/x", commands: "rsync -a ~/c beta:", want: size},
	})
	u.run("mkdir one; truncate -s 3M one/x")
	u.follow(limit, alphaAndBeta, []remedy{
		{
			script: "echo ran", advice: "such as /one, in .jobraceignore", commands: "echo /one >.jobraceignore",
			want: "ran\n",
		},
	})
	u.run("mkdir ~/many; touch ~/many/{1..30}")
	u.follow("max_files: 20\n", alphaAndBeta, []remedy{
		{script: "ls ~/many | wc -l", advice: "`max_files: 40`", want: "30\n"},
	})
	u.run("rm .jobraceignore")
	u.follow(limit, alphaAndBeta, []remedy{
		{script: "wc -c <one/x", advice: "copy it once with `jobrace sync`", commands: "jobrace sync", want: size},
	})
}

func TestEachRemedyForAnAwkwardPlaceGivesTheRightResult(t *testing.T) {
	u := newAccount(t, "alpha", "beta", "gamma")
	u.run(`mkdir -p small ~/set; mkdir -m 700 ~/closed; truncate -s 3M large; echo read | tee ~/set/x >~/closed/x
cp /bin/true other; printf '\xf3' | dd of=other bs=1 seek=18 conv=notrunc status=none`)
	u.on("beta", "mkdir -m 2775 closed; chmod 755 .")
	u.follow("max_send: 1MiB\n", alphaAndBeta, []remedy{{
		script: "echo ran", advice: "submit from a smaller folder", want: "ran\n",
		commands: "sed -i '1a #SBATCH --chdir=small' job.sh; ln -s small/log",
	}})
	u.run("rm large log")
	const listed, readClosed = "send: [~/closed]\n", "cat ~/closed/x"
	u.follow("", alphaAndBeta, []remedy{
		{script: "./other 2>/dev/null | cat", advice: "`assume: [~/" + u.name + "/other]`"},
		{
			script: readClosed, top: listed, advice: "map the folder to a private one", want: "read\n",
			commands: "sed -i 's|ssh: beta|&, paths: {~/closed: ~/private}|' $JOBRACE_CONFIG",
		},
		{
			script: readClosed, top: listed, advice: "run `chmod go= ", commands: "ssh beta chmod go= closed",
			want: "read\n",
		},
	})
	u.follow("", withBeta(`paths: {~/set: "/tmp/a b"}`), []remedy{{
		script: "cat /home/ada/set/x", advice: "map it to a plainer name", want: "read\n",
		commands: "sed -i 's|/tmp/a b|~/plain|' $JOBRACE_CONFIG",
	}})
}

func TestExplainShowsAllThatKeepsAPeerOutAtOnce(t *testing.T) {
	u := newAccount(t, "alpha", "beta")
	u.configure("max_send: 1MiB\n" + withBeta("software: off"))
	u.installModule("alpha", "solver")
	u.run("python3 -m venv --without-pip ~/venv; truncate -s 3M ~/set; echo 1 >~/.rc")
	u.write("job.sh", "#!/bin/bash\n#SBATCH -t 2-0\nmodule load solver\n~/venv/bin/python main.py ~/set ~/.rc\n")
	u.expectMatch(u.run("jobrace explain job.sh"), `beta stays out: .*time limit is too short.*\n`+
		`  also: its /u/ada/venv is not the same.*\n  also: the job reads ~/.rc.*\n`+
		`  also: it cannot load the module solver.*\n`+
		`  also: ~/set has more than 1 MiB.*\n  footprint:\n`)
}

func TestFromALaptopAPeerIsComparedWithHome(t *testing.T) {
	u := newAccount(t, "laptop", "alpha", "beta")
	u.on("alpha", "mkdir data; echo right | tee data/{1,2,3}; python3 -m venv --without-pip venv")
	u.on("alpha", "python3 -m venv --without-pip envy; cd envy/lib/*/site-packages; echo 'print(1)' >added.py")
	u.on("beta", "python3 -m venv --without-pip envy; mkdir data; echo stale >data/2; echo right >data/elsewhere")
	u.root("alpha", "printf '#!/bin/sh\\necho solved' | install /dev/stdin /usr/local/bin/"+u.name)
	u.Cleanup(func() { u.Do("", "root", "alpha", "rm /usr/local/bin/"+u.name) })
	u.run("mkdir ~/data; echo the laptop\\'s >~/data/2")
	lab := "/srv/" + u.name
	u.root("alpha", "install -d -o ada "+lab)
	u.Cleanup(func() { u.Do("", "root", "alpha", "rm -r "+lab) })
	const isVenv = "source ~/venv/bin/activate; python3 -c 'import sys; print(sys.prefix != sys.base_prefix)'"
	u.follow("", viaAlpha, []remedy{
		{
			script: "cat ~/data/1", advice: "which alpha has; put it there",
			commands: "ssh beta 'echo right >data/1'", want: "right\n",
		},
		{
			script: "cat ~/data/2", advice: "not shown to be the same", commands: "ssh beta 'echo right >data/2'",
			want: "right\n",
		},
		{script: "cat ~/data/3", advice: "`paths: {~/data/3: PATH}`", value: "~/data/elsewhere", want: "right\n"},
		{
			script: isVenv, advice: "it lacks /u/ada/venv", commands: "ssh beta python3 -m venv --without-pip venv",
			want: "True\n",
		},
		{
			script: "~/envy/bin/python -c 'import added'", advice: "not shown to be the same",
			commands: "ssh beta 'cd envy/lib/*/site-packages; echo print\\(1\\) >added.py'", want: "1\n",
		},
		{
			script: "echo 1 >" + lab + "/x; cat " + lab + "/x", advice: "write under the working folder or ~",
			commands: "sed -i 's|" + lab + "|~|g' job.sh", want: "1\n",
		},
		{script: u.name + " 2>/dev/null | cat >/dev/null", advice: "`assume: [" + u.name + "]`"},
	})
}
