package placement

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// Translate returns the job as the cluster is to run it. j.Env must hold only the variables that travel.
func (p Placement) Translate(j job.Job, cluster federation.Cluster, attemptFolder string) (job.Job, error) {
	modules := map[string]string{}
	maps.Copy(modules, p.Modules)
	maps.Copy(modules, cluster.Modules)
	script, used := p.Rewrite(renameModules(string(j.Script), modules))
	script = p.Tree.Shorten(script)
	for _, there := range used {
		if !shell.IsPlain(there) {
			return job.Job{}, fmt.Errorf("the script names a folder that is %q there, "+
				"which cannot be written into it safely; map it to a plainer name with `paths`", there)
		}
	}
	outputs := p.Outputs(j, attemptFolder)
	j.Script, j.Args, j.Env = []byte(script), p.rewriteAll(j.Args), p.Variables(j.Env, cluster)
	if j.OptionsHoldPaths() {
		options := slices.Clone(j.Components[0].Options)
		for i := range options {
			options[i].Value, _ = p.Rewrite(options[i].Value)
		}
		j.Components = []job.Component{{Options: options}}
		j.Inputs, j.Outputs = p.rewriteAll(j.Inputs), p.rewriteAll(j.Outputs)
	}
	if j.Task != nil {
		j.Env = append(j.Env, j.Task.Env...)
	}
	j.Dir, _ = p.Map(j.Dir)
	j.SubmitDir, _ = p.Map(j.SubmitDir)
	for _, prefix := range p.longestFirst() {
		if there, found := prefix.mapPattern(j.Stdin); found {
			j.Stdin = there
			break
		}
	}
	j.Stdout = outputs[0].There
	if len(outputs) > 1 {
		j.Stderr = outputs[1].There
	}
	return j, nil
}

func (p Placement) rewriteAll(texts []string) []string {
	rewritten := make([]string, len(texts))
	for i, text := range texts {
		rewritten[i], _ = p.Rewrite(text)
	}
	return rewritten
}

// Variables returns the variables that travel as the cluster gets them, followed by the cluster's own.
func (p Placement) Variables(travelling []string, cluster federation.Cluster) []string {
	env := p.rewriteAll(travelling)
	for _, name := range slices.Sorted(maps.Keys(cluster.Env)) {
		env = append(env, name+"="+cluster.Env[name])
	}
	return env
}

var (
	moduleCommand = regexp.MustCompile(`(?m)(?:^|[;&|(]|\bthen|\bdo)[ \t]*` +
		`(?:module[ \t]+(?:load|add|try-load|swap|switch)|ml)[ \t][^;&|#\n]*`)
	moduleWord         = regexp.MustCompile(`[^\s)]+`)
	emptyModuleCommand = regexp.MustCompile(`\b(module[ \t]+(load|add|try-load)|ml)[ \t]+$`)
)

// renameModules maps the names that the script's module commands spell out.
func renameModules(script string, names map[string]string) string {
	if len(names) == 0 {
		return script
	}
	return moduleCommand.ReplaceAllStringFunc(script, func(command string) string {
		renamed := moduleWord.ReplaceAllStringFunc(command, func(word string) string {
			name := strings.Trim(word, `"'`)
			mapped, found := names[name]
			if !found || word != name && (word[0] != word[len(word)-1] || len(word) != len(name)+2) {
				return word
			}
			return shell.Join(strings.Fields(mapped)...)
		})
		// A module command with nothing left to load would fail.
		return emptyModuleCommand.ReplaceAllString(renamed, ": ")
	})
}
