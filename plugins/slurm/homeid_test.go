package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
)

func siblingOf(name, script string) (s backend.Submission) {
	s.Job, s.Folder = job.Job{ID: name, Script: []byte(script)}, "/spool/a"
	return s
}

// runSibling runs a bash script as the peer's job 50000, among commands that print how they were called.
// Without a name at home it runs as home's own job does.
func runSibling(t *testing.T, name, body string) string {
	t.Helper()
	return runSiblingIn(t, t.TempDir(), name, body)
}

func runSiblingIn(t *testing.T, folder, name, body string) string {
	t.Helper()
	submission, dialect := siblingOf(name, "#!/bin/bash\n"+body), gate.Dialect{}
	submission.Folder = folder
	showHomeID(&submission, &dialect)
	files := map[string]string{"script": string(submission.Job.Script), "rc": "greeting=hello"}
	for _, command := range strings.Fields(clientCommands) {
		files["slurm/"+command] = "#!/bin/sh\necho \"($SLURM_JOB_ID) $*\"; exit ${FAIL:-0}"
	}
	for _, set := range []map[string]string{files, dialect.Files} {
		for file, content := range set {
			file = filepath.Join(submission.Folder, file)
			_ = os.MkdirAll(filepath.Dir(file), 0o700)
			if err := os.WriteFile(file, []byte(content), 0o700); err != nil {
				t.Fatal(err)
			}
		}
	}
	command := exec.Command("bash", "-c", "jr_command=(bash script)\n"+dialect.OnLaunch+`exec "${jr_command[@]}"`)
	command.Dir = submission.Folder
	command.Env = []string{
		"PATH=" + submission.Folder + "/slurm:" + os.Getenv("PATH"), "BASH_ENV=./rc", "name=n", "folder=f", "id=i",
		"SLURM_JOB_ID=50000", "JOBRACE_SIBLING=50000",
	}
	output, _ := command.CombinedOutput()
	return string(output)
}

func TestSlurmsCommandsGetThePeersID(t *testing.T) {
	for typed, want := range map[string]string{
		"scancel -sTERM 1000":                                "(50000) -sTERM 50000",
		"scancel -n 1000 1000.2,1000.3":                      "(50000) -n 1000 50000.2,50000.3",
		"scontrol update jobid=1000 Comment=1000":            "(50000) update jobid=50000 Comment=1000",
		"squeue -hj1000":                                     "(50000) -hj50000",
		"sstat --jobs=1000.batch":                            "(50000) --jobs=50000.batch",
		"FAIL=3 sacct -j 1000 >/dev/null; echo $?":           "3",
		"FAIL=3 seff 1000; echo $?":                          "(50000) 50000\n0",
		"srun -lo %j.%%j --jobid 1000 a --jobid 1000":        "(50000) -lo 1000.%%j --jobid 50000 a --jobid 1000",
		"unset SLURM_JOB_ID SLURM_JOBID; srun a":             "() a",
		"f() { PATH=$PWD/slurm:$PATH; env srun a; }; f":      "(50000) a",
		"PATH=$PWD/slurm; srun a":                            "(50000) a",
		"at=$PWD/slurm; $at/scancel $SLURM_JOB_ID":           "(50000) 50000",
		"PATH=/nowhere; srun a 2>/dev/null; echo $?":         "127",
		"for i in {1..30000}; { :; }; trap -p DEBUG; srun a": "(50000) a",
	} {
		if got := runSibling(t, "1000", typed); got != want+"\n" {
			t.Errorf("%s gives %q, want %q", typed, got, want)
		}
	}
}

func TestAWinnerOutwaitsAFullSpool(t *testing.T) {
	for _, file := range []string{"peerid", "by-path", "start-env"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			full := filepath.Join(folder, file)
			if _, err := os.Stat("/dev/full"); err != nil || os.Symlink("/dev/full", full) != nil {
				t.Skip("needs /dev/full")
			}
			time.AfterFunc(500*time.Millisecond, func() { _ = os.Remove(full) })
			if got := runSiblingIn(t, folder, "1000", "test -f "+file+" && srun a"); got != "(50000) a\n" {
				t.Errorf("the job prints %q", got)
			}
		})
	}
}

func TestAScriptDoesNotNoticeTheStandIns(t *testing.T) {
	const body = `echo $greeting $name $folder $id
mkdir d && echo $_
false | true; echo ${PIPESTATUS[@]}
[[ abc =~ b ]]; PATH=/usr/bin:/bin; echo $BASH_REMATCH
trap 'echo "$BASH_COMMAND at $LINENO: $?"' ERR
false
(set -eux; f() { return 0; }; f; x=$(echo 1))
(f() { trap 'echo returned' RETURN; g; }; g() { :; }; f)
(BASH_XTRACEFD=1; set -x; true)
set -v
echo end
`
	home, peer := runSibling(t, "", body), runSibling(t, "1000", body)
	if home != peer || !strings.HasPrefix(home, "hello n f i\n") {
		t.Errorf("at home:\n%s\non a peer:\n%s", home, peer)
	}
}

func TestOnlyBashMayPutSlurmFirstOnPath(t *testing.T) {
	for script, refused := range map[string]bool{
		"#!/bin/bash\nPATH=/usr/bin\nsrun a":                   false,
		"#!/bin/sh\nPATH=/usr/bin\na":                          false,
		"#!/bin/sh\nPATH=$HOME/bin:$PATH:/usr/bin\nsrun a":     false,
		"#!/bin/sh\nmodule load gcc\nsrun a":                   false,
		"#!/bin/sh\nPATH=/opt/bin\nsrun a":                     true,
		"#!/bin/sh\nexport PATH=\"/usr/bin:$PATH\"\nmpirun a":  true,
		"#!/bin/zsh\nmodule load gcc slurm/24\nsrun a":         true,
		"#!/bin/tcsh\nset path = (/opt/slurm/bin $path)\nsrun": true,
	} {
		if err := checkHomeID(siblingOf("1000", script)); (err != nil) != refused {
			t.Errorf("%q gives %v", script, err)
		}
	}
}
