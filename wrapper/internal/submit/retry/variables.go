package retry

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/submit"
)

// addSecrets takes a job's secrets from this process. It fails for lack of one that the job may use, and returns the
// names of the others that are missing.
func addSecrets(past *submit.Past) (string, error) {
	var missing []string
	for _, name := range past.Withheld {
		isOnLine := strings.Contains(strings.Join(past.Call.Words, " "), name+"=")
		if value, isSet := os.LookupEnv(name); isSet {
			past.Job.Env = append(past.Job.Env, name+"="+value)
		} else if !isOnLine && !isOfSession(name) {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return "", nil
	}
	code := needs.ReadCode(past.Job)
	for _, name := range missing {
		if slices.Contains(past.Named, name) || code.Names(name) || code.Reader(name) != "" {
			return "", fmt.Errorf("job %s may use %s, and jobrace keeps no secrets; "+
				"export it, empty if need be, and retry", past.Job.ID, name)
		}
	}
	return strings.Join(missing, ", "), nil
}

// isOfSession reports whether a variable leads to something that ends with the login that set it.
func isOfSession(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.ContainsFunc(strings.Fields("SSH_ XDG_SESSION_ VSCODE_"), hasPrefix) ||
		slices.Contains(strings.Fields(`KRB5CCNAME DISPLAY XAUTHORITY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS`), name)
}

// environment returns that of the submit command: as it was, but for what belonged to the login or the job in which it
// then ran, and what it needs in order to find its way now.
func environment(replay submit.Replay, dir string, present []string) (env []string) {
	then := job.Variables(replay.Env...)
	wasInJob := then["JOBRACE_ID"] != "" ||
		slices.ContainsFunc(scheduler.Kinds, func(kind scheduler.Kind) bool { return then[kind.JobVariable] != "" })
	isOutdated := func(name string) bool {
		isOfJob := name == "TMPDIR" || name != "JOBRACE" && placement.IsJobVariable(name, replay.Env)
		return isOfSession(name) || wasInJob && isOfJob
	}
	maps.DeleteFunc(then, func(name, _ string) bool { return isOutdated(name) })
	for name, value := range job.Variables(present...) {
		_, was := then[name]
		isNeeded := !replay.IsWholeEnv || isOutdated(name) || name == "PATH" || name == "HOME"
		if !was && isNeeded && name != "JOBRACE" && !placement.IsSubmitVariable(name) {
			then[name] = value
		}
	}
	then["PWD"] = dir
	for _, name := range slices.Sorted(maps.Keys(then)) {
		env = append(env, name+"="+then[name])
	}
	return env
}
