package retry

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
)

// submitted returns a job that has begun, and whose script lies in job.sh.
func submitted(t *testing.T, words, script string, env ...string) submit.Past {
	dir, args := t.TempDir(), strings.Fields(words)
	if err := os.WriteFile(filepath.Join(dir, "job.sh"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	j := sbatch.Resolve(sbatch.ParseArgs(args), []byte(script), sbatch.Caller{Dir: dir, Env: env}).Job
	past := submit.Past{Record: store.Record{Job: j, Call: &store.Invocation{Words: args}}, Began: true}
	if j.Array != nil {
		past.Tasks = j.Array.Indices
	}
	return past
}

func again(past submit.Past, on string) (submit.Replay, error) {
	replays, err := shim.Again([]submit.Past{past}, on)
	return replays[0], err
}

func TestTheSameCallIsMadeButForWhenAndWhere(t *testing.T) {
	for words, want := range map[string]string{
		"-t 5 job.sh a -b":                          "--time=5 job.sh a -b",
		"-HWQ --begin=now+1hour --race-wait job.sh": "job.sh",
		"--race=a,b --race-retry job.sh":            "--race=a,b --race-retry job.sh",
		"-d afterok:7 job.sh":                       "--dependency= job.sh",
		"-d afterok:7,singleton job.sh":             "--dependency=singleton job.sh",
		"-n 1 : -n 2 job.sh":                        "--ntasks=1 : --ntasks=2 job.sh",
		"--wrap=true":                               "--wrap=true",
		"gone.sh a":                                 "--job-name=gone.sh /dev/stdin a",
		"-t 5":                                      "--time=5 --job-name=sbatch /dev/stdin",
	} {
		past := submitted(t, words, "#!/bin/sh\ntrue\n")
		replay, err := again(past, "")
		if got := strings.Join(replay.Args, " "); err != nil || got != want {
			t.Errorf("%s: %s, %v; want %s", words, got, err, want)
		}
		if strings.Contains(want, "/dev/stdin") != (string(replay.Input) == string(past.Job.Script)) {
			t.Errorf("%s: the input is %q", words, replay.Input)
		}
	}
}

func TestSomeTasksSeeTheBoundsOfTheWholeArray(t *testing.T) {
	past := submitted(t, "job.sh", "#!/bin/bash\n\n#SBATCH -a 2-10:2%3\nif :; then\n"+
		"echo $LINENO $SLURM_ARRAY_TASK_{COUNT,MIN,MAX,STEP}; fi\n")
	past.Tasks = job.IndicesOf(4)
	replay, err := again(past, "beta")
	got := strings.Join(replay.Args, " ")
	if err != nil || got != "--race=beta --array=4%3 --job-name=job.sh /dev/stdin" {
		t.Fatal(got, err)
	}
	if output, err := exec.Command("bash", "-c", string(replay.Input)).Output(); string(output) != "5 5 2 10 2\n" {
		t.Errorf("%q, %v", output, err)
	}
	past.Job.Script = []byte("#!/usr/bin/python3\nimport os; os.environ['SLURM_ARRAY_TASK_COUNT']\n")
	if _, err := again(past, ""); err == nil {
		t.Error("a task would get another share of the work")
	}
}

func TestVariablesAreTheOldOnesButForThoseOfTheLogin(t *testing.T) {
	present := []string{"PATH=/new", "LR=2", "NEW=1", "SSH_AUTH_SOCK=/new", "JOBRACE=off", "SBATCH_QOS=new"}
	for words, want := range map[string]string{
		"job.sh":                          "LR=1 PATH=/old PWD=/p SSH_AUTH_SOCK=/new",
		"--export=LR,PATH=/theirs job.sh": "LR=1 NEW=1 PATH=/new PWD=/p SSH_AUTH_SOCK=/new",
	} {
		past := submitted(t, words, "#!/bin/sh\n", "PATH=/old", "LR=1", "SSH_AUTH_SOCK=/old", "SLURM_JOB_ID=4")
		replay, err := again(past, "")
		if diff := cmp.Diff(strings.Fields(want), environment(replay, "/p", present)); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", words, err, diff)
		}
	}
}

func TestSecretsAreNotKeptAndComeFromThePresent(t *testing.T) {
	const value = "Zq81mVx0Lk2PwT7rB4nC9sYd"
	past := submitted(t, "job.sh", "#!/bin/sh\ncurl -u \"$MY_API_TOKEN\" \"$URL\"\n",
		"MY_API_TOKEN="+value, "OTHER_PASSWORD="+value+"2", "LR=1")
	kept := stage.WithoutSecrets(past.Job)
	if got := kept.Env(); len(got) != 1 || got[0] != "LR=1" {
		t.Fatal(got)
	}
	past.Job.Env, past.Withheld = kept.Env(), kept.Withheld
	if _, err := addSecrets(&past); err == nil || !strings.Contains(err.Error(), "MY_API_TOKEN") {
		t.Error(err)
	}
	t.Setenv("MY_API_TOKEN", "renewed")
	missing, err := addSecrets(&past)
	if err != nil || missing != "OTHER_PASSWORD" || job.Variables(past.Job.Env...)["MY_API_TOKEN"] != "renewed" {
		t.Error(missing, err, past.Job.Env)
	}
	past.Job.Script = []byte("#!/bin/sh\nexport MY_API_TOKEN=" + value + "\n")
	if script := stage.WithoutSecrets(past.Job).Script; script != nil {
		t.Errorf("kept %q", script)
	}
}
