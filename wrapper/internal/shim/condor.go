package shim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/store"
)

// AtPoolCommand is the hidden jobrace command that stands in for an HTCondor command that this machine lacks.
const AtPoolCommand = "at-pool"

var condorHandlers = map[string]func(name string, args []string) int{
	"condor_submit":     func(_ string, args []string) int { return condorSubmit(args) },
	"condor_submit_dag": submitDAG,
	"condor_rm":         changeJobs,
	"condor_hold":       changeJobs,
	"condor_release":    changeJobs,
}

// changeJobs runs the real command, and has the agent look at once, where it might else wait for its poll.
func changeJobs(name string, args []string) int {
	called := intake.FindReal(name)
	if called.Path == "" {
		return handOver(AtPoolCommand, append([]string{name}, args...))
	}
	machine, hasRaces := resume(called)
	if !hasRaces || len(machine.Store.ActiveRaces(nil)) == 0 {
		return execReal(called, args)
	}
	status := relayReal(called, args, os.Stdin)
	_ = machine.Store.AskToLook(store.ThisCluster)
	return status
}

// DAGMan gets few of its submitter's variables, but all whose names start with _CONDOR_. These travel under such names.
const settingPrefix = "_CONDOR_JOBRACE_KEPT_"

var dagSettings = []string{"JOBRACE", "JOBRACE_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSH_AUTH_SOCK", "PATH"}

// restoreSettings takes on the settings of a DAG's submitter, and reports whether DAGMan has run the shim.
// A node that has inherited them differs from DAGMan in having a scratch folder.
func restoreSettings() (inDAG bool) {
	for _, name := range dagSettings {
		if value, kept := os.LookupEnv(settingPrefix + name); kept && os.Getenv("_CONDOR_SCRATCH_DIR") == "" {
			inDAG = os.Setenv(name, value) == nil
		}
	}
	return inDAG
}

// submitDAG has DAGMan submit its nodes through the condor_submit shim, which it would otherwise go round.
func submitDAG(name string, args []string) int {
	called := intake.FindReal(name)
	if called.Path == "" {
		return Fail(fmt.Errorf("this machine has no %s, and a DAG has to be submitted on its pool's access point", name))
	}
	call, _ := intake.OpenCondor(nil)
	// A file that merely lacks this pool may be meant for sbatch alone.
	if call.Broken != nil && call.Federation == nil {
		warn("%v; the DAG's nodes go to this pool alone", call.Broken)
	}
	shim := submitShim()
	elsewhere := slices.ContainsFunc(args, func(arg string) bool { return arg == "-r" || strings.HasPrefix(strings.ToLower(arg), "-rem") })
	if called.Nested || call.Plain != "" || !call.Local || elsewhere || shim == "" {
		return execReal(called, args)
	}
	settings := map[string]string{"_CONDOR_DAGMAN_USE_DIRECT_SUBMIT": "false", "_CONDOR_DAGMAN_CONDOR_SUBMIT_EXE": shim}
	for _, name := range dagSettings {
		if value, set := os.LookupEnv(name); set {
			settings[settingPrefix+name] = value
		}
	}
	for name, value := range settings {
		if err := os.Setenv(name, value); err != nil {
			return Fail(err)
		}
	}
	status := relayReal(called, args, os.Stdin)
	if lock := dagLock(args); status == 0 && lock != "" {
		// An agent that DAGMan's own call started would be killed with DAGMan, before it had removed the winners.
		err := call.Store.KeepWhile(lock)
		if err == nil {
			err = call.Store.Notify()
		}
		if err != nil {
			warn("cannot start the agent: %v", err)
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
	for _, dir := range append([]string{filepath.Join(self, "../../../bin")}, filepath.SplitList(os.Getenv("PATH"))...) {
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
