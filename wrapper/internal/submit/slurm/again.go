package slurm

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
)

// call returns what Again needs of this run.
func (f *Frontend) call() store.Invocation {
	return store.Invocation{
		Words: slices.Concat(wordsOf(f.Line.Race), f.Line.Words),
		Settings: slices.DeleteFunc(os.Environ(), func(pair string) bool {
			return !strings.HasPrefix(pair, "JOBRACE=") && !strings.HasPrefix(pair, "SBATCH_")
		}),
	}
}

// ofThatCall are the options that say when to run or how to answer, and nothing about the job.
var ofThatCall = []string{"begin", "hold", "wait", "quiet", "parsable", "verbose"}

// Again returns the run of sbatch that queues a job anew. It gives this process the job's limits, for that to inherit.
func Again(past submit.Past, on string) (replay submit.Replay, err error) {
	j, line := past.Job, sbatch.ParseArgs(past.Call.Words)
	caller := sbatch.Caller{User: userName, Env: past.Call.Settings}
	options := sbatch.Resolve(line, j.Script, caller).Job.Components[0].Options
	var overrides job.Options
	if dependency := options.Value("dependency"); dependency != "" && past.Began {
		// It has been met, and its jobs may be forgotten by now.
		overrides = job.Options{{Name: "dependency", Value: regexp.MustCompile("singleton").FindString(dependency)}}
	}
	script := j.Script
	if j.Array != nil && past.Tasks.Len() < j.Array.Indices.Len() {
		tasks := job.Option{Name: "array", Value: past.Tasks.String()}
		if j.Array.Throttle > 0 {
			tasks.Value += fmt.Sprint("%", j.Array.Throttle)
		}
		if script, err = withBounds(j); err != nil {
			return replay, err
		}
		overrides = append(overrides, tasks)
	}
	dropped := ofThatCall
	if !bytes.Equal(script, j.Script) || !line.Has("wrap") && !isAsSubmitted(line, j) {
		replay.Input, dropped = script, append(dropped, "wrap")
		overrides = append(overrides, job.Option{Name: "job-name", Value: j.Name})
		line.Operands = append([]string{"/dev/stdin"}, line.Operands[min(len(line.Operands), 1):]...)
	}
	replay.Command = "sbatch"
	replay.Args = wordsOf(slices.DeleteFunc(line.Race, func(o job.Option) bool { return o.Name == "race-wait" }))
	if on != "" {
		replay.Args = append(replay.Args, "--race="+on)
	}
	for i, component := range line.Components {
		if i > 0 {
			replay.Args = append(replay.Args, ":")
		}
		replay.Args = append(replay.Args, wordsOf(sbatch.Override(sbatch.Drop(component, dropped), overrides))...)
		overrides = nil
	}
	replay.Args = append(replay.Args, line.Operands...)
	replay.Env, replay.IsWholeEnv = callersEnv(past, options.Value("export"))
	setLimits(j.Limits)
	return replay, nil
}

// isAsSubmitted reports whether the script's name still leads to the same text.
func isAsSubmitted(line sbatch.CommandLine, j job.Job) bool {
	if len(line.Operands) == 0 || line.Has("chdir") || strings.HasPrefix(line.Operands[0], "-") {
		return false
	}
	name := line.Operands[0]
	if !filepath.IsAbs(name) {
		name = filepath.Join(j.SubmitDir, name)
	}
	if strings.HasPrefix(name, "/dev/") {
		return false
	}
	text, err := smallfile.Read(name, maxScript)
	return err == nil && bytes.Equal(text, j.Script)
}

var (
	bounds = regexp.MustCompile(`SLURM_ARRAY_TASK_(COUNT|MIN|MAX|STEP)`)
	// header matches up to a script's first command.
	header = regexp.MustCompile(`^(?:[ \t]*(?:#.*)?\n)*`)
	shells = regexp.MustCompile(`\b(?:ba|da|z|k)?sh\b`)
)

// withBounds has some of an array's tasks see the count and the bounds of all, by which each may find its share of the
// work. The script's lines keep their numbers.
func withBounds(array job.Job) ([]byte, error) {
	if !shells.MatchString(strings.Join(array.Interpreter(), " ")) {
		if name := bounds.Find(array.Script); name != nil {
			return nil, fmt.Errorf("the script reads %s, which would change; retry the whole array", name)
		}
		return array.Script, nil
	}
	first, _ := array.Array.Indices.Bounds()
	pairs := slices.DeleteFunc(sbatch.Task(array, first).Task.Env, func(pair string) bool {
		return !bounds.MatchString(pair)
	})
	at := len(header.Find(array.Script))
	return slices.Concat(array.Script[:at], []byte("export "+strings.Join(pairs, " ")+"; "), array.Script[at:]), nil
}

// callersEnv leaves out the variables that only --export has set.
func callersEnv(past submit.Past, export string) (env []string, isWhole bool) {
	isWhole = cmp.Or(sbatch.ExportNames(export), "ALL") == "ALL"
	return slices.Concat(past.Call.Settings, slices.DeleteFunc(slices.Clone(past.Job.Env), func(pair string) bool {
		return !isWhole && strings.Contains(","+export+",", ","+pair+",")
	})), isWhole
}

// setLimits does without a limit that is beyond today's hard one.
func setLimits(limits []job.Limit) {
	for _, resource := range resources {
		var now syscall.Rlimit
		i := slices.IndexFunc(limits, func(limit job.Limit) bool { return limit.Name == resource.name })
		if i >= 0 && syscall.Getrlimit(resource.number, &now) == nil {
			now.Cur = min(uint64(limits[i].Soft), now.Max)
			_ = syscall.Setrlimit(resource.number, &now)
		}
	}
}
