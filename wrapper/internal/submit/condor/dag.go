package condor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// DAGMan gets few of its submitter's variables, but all whose names start with _CONDOR_. These travel under such names.
const settingPrefix = "_CONDOR_JOBRACE_KEPT_"

var dagSettings = []string{"JOBRACE", "JOBRACE_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSH_AUTH_SOCK", "PATH"}

// restoreSettings takes on the settings of a DAG's submitter, if DAGMan has run the shim.
// A node that has inherited them differs from DAGMan in having a scratch folder.
func restoreSettings() {
	for _, name := range dagSettings {
		if value, kept := os.LookupEnv(settingPrefix + name); kept && os.Getenv("_CONDOR_SCRATCH_DIR") == "" {
			_ = os.Setenv(name, value)
			// DAGMan is a job too, but an agent that ends with the DAG is better than none.
			_ = os.Unsetenv("_CONDOR_JOB_AD")
		}
	}
}

// SubmitDAG is condor_submit_dag. It has DAGMan submit its nodes through the shim, which it would otherwise go round.
func SubmitDAG(args []string) int {
	called := machine.FindReal("condor_submit_dag")
	if called.Path == "" {
		return ui.Fail(errors.New("this machine has no condor_submit_dag, " +
			"and a DAG has to be submitted on its pool's access point"))
	}
	if called.Nested || submit.TurnedOff() {
		return called.Exec(args)
	}
	home, err := machine.FindHome(job.HTCondor)
	// A file that merely lacks this pool may be meant for sbatch alone.
	if submit.LackOfHome(err).Code == submit.BrokenFile {
		ui.Warn("%v; the DAG's nodes go to this pool alone", err)
	}
	shim := submitShim()
	isRemote := func(arg string) bool { return arg == "-r" || strings.HasPrefix(strings.ToLower(arg), "-rem") }
	if !home.Local || slices.ContainsFunc(args, isRemote) || shim == "" {
		return called.Exec(args)
	}
	settings := map[string]string{"_CONDOR_DAGMAN_USE_DIRECT_SUBMIT": "false", "_CONDOR_DAGMAN_CONDOR_SUBMIT_EXE": shim}
	for _, name := range dagSettings {
		if value, set := os.LookupEnv(name); set {
			settings[settingPrefix+name] = value
		}
	}
	for name, value := range settings {
		if err := os.Setenv(name, value); err != nil {
			return ui.Fail(err)
		}
	}
	status := called.Relay(args, os.Stdin)
	if lock := dagLock(args); status == 0 && lock != "" {
		// An agent that DAGMan's own call started would be killed with DAGMan, before it had removed the winners.
		err := home.Store.KeepWhile(lock)
		if err == nil {
			err = home.Store.Notify()
		}
		if err != nil {
			ui.Warn("cannot start the agent: %v", err)
		}
	}
	return status
}

// submitShim returns this installation's link named condor_submit, or nothing.
func submitShim() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	own, _ := os.Stat(self)
	ownBin := filepath.Join(self, "../../../bin")
	for _, dir := range append([]string{ownBin}, filepath.SplitList(os.Getenv("PATH"))...) {
		link, _ := filepath.Abs(filepath.Join(dir, "condor_submit"))
		if info, err := os.Stat(link); err == nil && os.SameFile(info, own) {
			return link
		}
	}
	return ""
}

// dagLock returns the file that DAGMan keeps while it runs. It is named after the first DAG file, as the
// description that the real command has just written is.
func dagLock(args []string) string {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.ToLower(arg), "-no_s") }) {
		return ""
	}
	for _, arg := range args {
		if _, err := os.Stat(arg + ".condor.sub"); err == nil {
			lock, _ := filepath.Abs(arg + ".lock")
			return lock
		}
	}
	return ""
}
