package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// Translate returns the job as the cluster is to run it. j.Env must hold only the variables that travel.
func (p Placement) Translate(j job.Job, cluster federation.Cluster, attemptFolder string) (job.Job, error) {
	script, used := p.Rewrite(nameStepOutputs(renameModules(string(j.Script), cluster.Modules), j.ID))
	for _, there := range used {
		if !shell.IsPlain(there) {
			return job.Job{}, fmt.Errorf("the script names a folder that is %q there, which cannot be written into it safely; "+
				"map it to a plainer name with `paths`", there)
		}
	}
	rewriteAll := func(texts []string) []string {
		rewritten := make([]string, len(texts))
		for i, text := range texts {
			rewritten[i], _ = p.Rewrite(text)
		}
		return rewritten
	}
	outputs := p.Outputs(j, attemptFolder)
	j.Script, j.Args, j.Env = []byte(script), rewriteAll(j.Args), rewriteAll(j.Env)
	for _, name := range slices.Sorted(maps.Keys(cluster.Env)) {
		j.Env = append(j.Env, name+"="+cluster.Env[name])
	}
	j.Dir, _ = p.Map(j.Dir)
	j.SubmitDir, _ = p.Map(j.SubmitDir)
	for _, prefix := range p.longestFirst() {
		if there, found := prefix.mapPattern(j.Stdin); found {
			j.Stdin = there
			break
		}
	}
	if j.Stdout = outputs[0].There; len(outputs) > 1 {
		j.Stderr = outputs[1].There
	}
	return j, nil
}

var (
	moduleCommand = lazyRegexp(`(?m)(?:^|[;&|(]|\bthen|\bdo)[ \t]*(?:module[ \t]+(?:load|add|try-load|swap|switch)|ml)[ \t][^;&|#\n]*`)
	moduleWord    = lazyRegexp(`[^\s"']+`)
)

var stepOutput = lazyRegexp(`(?:\s-[oe]\s*|\s--(?:output|error)[= ]\s*)\S*%j\S*`)

// nameStepOutputs puts home's id in place of %j in the output files of srun.
func nameStepOutputs(script, id string) string {
	lines := strings.Split(script, "\n")
	for i, line := range lines {
		if before, after, found := strings.Cut(line, "srun "); found && id != "" {
			withID := strings.NewReplacer("%%", "%%", "%j", id).Replace
			lines[i] = before + "srun" + stepOutput().ReplaceAllStringFunc(" "+after, withID)
		}
	}
	return strings.Join(lines, "\n")
}

// renameModules maps the names that the script's module commands spell out.
func renameModules(script string, names map[string]string) string {
	if len(names) == 0 {
		return script
	}
	return moduleCommand().ReplaceAllStringFunc(script, func(command string) string {
		return moduleWord().ReplaceAllStringFunc(command, func(word string) string {
			mapped, found := names[word]
			if !found {
				return word
			}
			return shell.Join(strings.Fields(mapped)...)
		})
	})
}
