package crossover

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

func translate(t *testing.T, dir, lines string, drop ...string) (job.Job, error) {
	submission := backend.Submission{Drop: drop}
	submission.Job = job.Job{Dialect: job.HTCondor, Dir: dir, Components: []job.Component{{}}}
	for line := range strings.SplitSeq("executable = "+dir+"/run\n"+lines, "\n") {
		command, err := condor.ParseCommand(line)
		if err != nil {
			t.Fatal(err)
		}
		submission.Job.Components[0].Options = append(submission.Job.Components[0].Options, command)
	}
	submission, err := ToSlurm(submission)
	return submission.Job, err
}

func TestUnitsAreConvertedAndRoundedUp(t *testing.T) {
	j, err := translate(t, "/w", "request_memory = 1536\nrequest_disk = 1025\n+JobFlavour = \"workday\"\n"+
		"+MaxRuntime = 61\nrequest_gpus = 2\n+Site = 1", "Site")
	var words []string
	for _, option := range j.Components[0].Options {
		words = append(words, sbatch.Word(option))
	}
	if got := strings.Join(words, " "); err != nil || got != "--requeue --mem=1536M --tmp=2M --time=2 --gres=gpu:2" {
		t.Errorf("%s, %v", got, err)
	}
}

func TestWhatDoesNotTranslateIsNamed(t *testing.T) {
	for _, line := range []string{
		"request_memory = MemoryUsage * 2",
		"periodic_hold = true",
		"request_licences = 1",
		"+WantFancy = true",
		"fancy = 1",
	} {
		_, err := translate(t, "/w", line)
		if !errors.Is(err, backend.ErrRefused) || !strings.Contains(err.Error(), line) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestTheSandboxFollowsHTCondorsRules(t *testing.T) {
	const body = "mkdir sub; echo new >new; echo deep >sub/deep; echo changed >>a"
	for lines, want := range map[string]string{
		"transfer_input_files = in/":                                            "0 a in/a in/b new run",
		"transfer_input_files = in\ntransfer_output_files = sub/deep":           "0 deep in/a in/b run",
		"transfer_output_files = sub/deep\npreserve_relative_paths = true":      "0 in/a in/b run sub/deep",
		"transfer_output_files = sub/, new\ntransfer_output_remaps = new = o/n": "0 deep in/a in/b o/n run",
		"transfer_output_files = ":                                              "0 in/a in/b run",
		"transfer_output_files = missing, new":                                  "1 in/a in/b new run",
		"when_to_transfer_output = ON_SUCCESS\nsuccess_exit_code = 3":           "0 in/a in/b run",
	} {
		dir := t.TempDir()
		j, err := translate(t, dir, "should_transfer_files = YES\n"+lines)
		script := filepath.Join(t.TempDir(), "script")
		err = errors.Join(err, os.WriteFile(script, j.Script, 0o600),
			os.WriteFile(dir+"/run", []byte("#!/bin/sh\n"+body), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		run := exec.Command("bash", "-c",
			`mkdir in; touch in/a in/b; bash "$0"; echo -n $? $(find . -type f -printf '%P\n' | sort)`, script)
		run.Dir = dir
		if got, err := run.Output(); err != nil || string(got) != want {
			t.Errorf("%s:\n%s, %v; want %s", lines, got, err, want)
		}
	}
}

func TestAnOutputThatCannotBeCopiedIsNotLost(t *testing.T) {
	for failure, want := range map[string]string{
		"No space left on device": "0 ./work/result", "Input/output error": "1 ./tmp/result",
	} {
		dir := t.TempDir()
		j, err := translate(t, dir+"/work", "should_transfer_files = YES")
		failingOnce := "#!/bin/bash\n[[ $* != *result || -e $TMPDIR/failed ]] || { echo " + failure +
			" | tee $TMPDIR/failed >&2; exit 1; }; exec /bin/cp \"$@\""
		err = errors.Join(err, os.WriteFile(dir+"/script", j.Script, 0o600),
			os.WriteFile(dir+"/cp", []byte(failingOnce), 0o700))
		if err != nil {
			t.Fatal(err)
		}
		run := exec.Command("bash", "-c", `mkdir work tmp; printf '#!/bin/sh\necho 1 >result' >work/run
(cd work; PATH=$0:$PATH TMPDIR=$0/tmp bash ../script); echo -n $? $(find . -name result | sed 's|/jobrace-job.*/|/|')`,
			dir)
		run.Dir = dir
		if got, err := run.Output(); err != nil || string(got) != want {
			t.Errorf("%s: %s, %v; want %s", failure, got, err, want)
		}
	}
}
