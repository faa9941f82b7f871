package slurm

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/submit/forward"
)

// This file is for an sbatch that a job on a peer has called, and that the agent runs here.

// ReadForwarded reads such a call, whose paths are home's by now.
func ReadForwarded(args []string, script []byte, env []string, parent string) forward.Reading {
	line := sbatch.ParseArgs(args)
	request := sbatch.Resolve(line, script, sbatch.Caller{Env: env, User: userName})
	dependency := sbatch.ParseDependency(request.Job.Components[0].Options.Value("dependency"))
	earlier, _ := request.Job.Follows()
	follows := slices.Contains(earlier, parent) || slices.Contains(earlier, job.Number(parent))
	reading := forward.Reading{
		Args: args, Submits: true, Lasts: request.Has("wait"), Follows: follows,
		CanWait:   !request.Has("wait") && !dependency.Any && !request.Has("clusters") && line.Unknown == nil,
		OwnScript: "slurm_script", Succeeded: func(stdout []byte) bool { return sbatch.FindID(string(stdout)) != "" },
	}
	if sbatch.IsQuery(request.Job.Components[0].Options) {
		reading = forward.Reading{Args: args, OwnScript: reading.OwnScript}
	}
	reading.Settings = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name != "JOBRACE" && !placement.IsSubmitVariable(name)
	})
	return reading
}

// adoptOrigin makes this process the caller, in all but its variables, which it returns.
func (f *Frontend) adoptOrigin() (env []string, err error) {
	if f.origin, err = forward.Received(); f.origin == nil || err != nil {
		return os.Environ(), err
	}
	syscall.Umask(int(f.origin.Umask))
	setLimits(f.origin.Limits)
	return f.origin.Env, nil
}

// notOurs names the variables that this process has no such value of.
func notOurs(env []string) (names []string) {
	for name, value := range job.Variables(env...) {
		if own, isSet := os.LookupEnv(name); !isSet || own != value {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// foreignVariables names those of the job's variables that a peer has set.
func (f *Frontend) foreignVariables() []string {
	if f.origin == nil {
		return nil
	}
	return notOurs(f.Request.Job.Env)
}

// withVariables adds to the real command's arguments a file of the job's variables, if this process lacks some.
// Given one, sbatch drops what it would itself have set from the limits and some options; 22.05 drops most.
func (f *Frontend) withVariables(words []string) ([]string, error) {
	j := f.Request.Job
	if f.origin == nil || notOurs(f.origin.Env) == nil || len(j.Env) == 0 || f.Request.Has("export-file") {
		return words, nil
	}
	env, options := append(slices.Clone(j.Env), "SLURM_JOB_NAME="+j.Name), j.Components[0].Options
	for _, set := range [][2]string{
		{"export", "SLURM_EXPORT_ENV"}, {"hint", "SLURM_HINT"}, {"dependency", "SLURM_JOB_DEPENDENCY"},
		{"acctg-freq", "SLURM_ACCTG_FREQ"}, {"cpu-freq", "SLURM_CPU_FREQ_REQ"}, {"profile", "SLURM_PROFILE"},
	} {
		if value, isSet := options.Get(set[0]); isSet {
			env = append(env, set[1]+"="+value)
		}
	}
	if mode := options.Value("open-mode"); mode != "" {
		env = append(env, "SLURM_OPEN_MODE="+strings.ToLower(mode[:1]))
	}
	chosen, chooses := options.Get("propagate")
	for _, limit := range j.Limits {
		// U puts a limit through whatever the site's rule is.
		switch list := strings.Split(strings.ToUpper(chosen), ","); {
		case options.Has("get-user-env"):
		case !chooses:
			env = append(env, fmt.Sprintf("SLURM_RLIMIT_%s=%d", limit.Name, uint64(limit.Soft)))
		case chosen == "" || slices.Contains(list, "ALL") || slices.Contains(list, limit.Name):
			env = append(env, fmt.Sprintf("SLURM_RLIMIT_%s=U%d", limit.Name, uint64(limit.Soft)))
		}
	}
	file := f.origin.Call.File("exported")
	err := atomicfile.Write(file, []byte(strings.Join(env, "\x00")+"\x00"))
	return append([]string{"--export-file=" + file}, words...), err
}

// isParent reports whether that job has made this call.
func (f *Frontend) isParent(id string) bool { return f.origin != nil && f.origin.Parent == id }

// nameParent puts a task's name in the dependency in place of its SLURM_JOB_ID, which home does not know.
func (f *Frontend) nameParent() {
	if f.origin == nil {
		return
	}
	dependency := f.dependency()
	for i, term := range dependency.Terms {
		if term.Job != f.origin.Parent && term.Job == job.Number(f.origin.Parent) {
			dependency.Terms[i].Job = f.origin.Parent
			f.setDependency(dependency)
		}
	}
}

// followParent adds the wait for the parent's files. The agent's word of the parent's start ends an `after`.
func (f *Frontend) followParent() {
	if f.origin == nil || f.origin.After == forward.AtOnce {
		return
	}
	term := sbatch.Term{Kind: "afterany", Job: f.origin.Parent}
	if f.origin.After == forward.AfterWord {
		term.Kind = "after"
	}
	dependency := f.dependency()
	dependency.Terms = append(dependency.Terms, term)
	f.setDependency(dependency)
}
