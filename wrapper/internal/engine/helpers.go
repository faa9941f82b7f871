package engine

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/smallfile"
)

// These bound what one call of sbatch reads.
const (
	maxHelpers    = 20
	maxHelperSize = 1 << 20
)

// HelperTie says why a script that the job runs from its working folder can work only at home, or nothing.
// It follows shell scripts into those that they run, and looks in Python programs only for sbatch.
func HelperTie(j job.Job) string {
	names := helpersRunBy(j.Script, j.Dir)
	for i := 0; i < min(len(names), maxHelpers); i++ {
		name := names[i]
		source, _ := smallfile.Read(filepath.Join(j.Dir, name), maxHelperSize)
		if strings.HasSuffix(name, ".py") {
			if pythonSubmits(source) {
				return "in " + name + ", " + callsSbatch
			}
			continue
		}
		if why := tie(source); why != "" {
			return "in " + name + ", " + why
		}
		for _, next := range helpersRunBy(source, j.Dir) {
			if !slices.Contains(names, next) {
				names = append(names, next)
			}
		}
	}
	return ""
}

// helpersRunBy returns, relative to dir, the scripts in it that a script runs or sources. One that is only copied or shown does not count.
func helpersRunBy(script []byte, dir string) []string {
	if !namesScript(script) {
		return nil
	}
	const (
		commandStart = `(?:^|[;&|(]|\b(?:then|do|else|exec|time|srun)\s)\s*`
		interpreter  = `(?:\b(?:bash|sh|source|python[0-9.]*)|(?:^|\s)\.)\s+(?:-\S+\s+)*`
	)
	run := regexp.MustCompile(`(?:` + commandStart + `|` + interpreter + `)([^\s;&|()]+\.(?:sh|py))\b`)
	spelledOut := strings.NewReplacer(`"`, "", `'`, "", "$SLURM_SUBMIT_DIR", dir, "${SLURM_SUBMIT_DIR}", dir, "$PWD", dir)
	var names []string
	for line := range bytes.Lines(joinLines(script)) {
		if len(names) >= maxHelpers {
			break
		}
		if !namesScript(line) {
			continue
		}
		for _, match := range run.FindAllSubmatch(withoutComment(line), -1) {
			name := filepath.Clean(strings.TrimPrefix(spelledOut.Replace(string(match[1])), dir+"/"))
			if len(names) < maxHelpers && filepath.IsLocal(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func namesScript(text []byte) bool {
	return bytes.Contains(text, []byte(".sh")) || bytes.Contains(text, []byte(".py"))
}

// pythonSubmits looks for a string that begins with the command, which spares the usage notes in docstrings.
func pythonSubmits(source []byte) bool {
	return bytes.Contains(source, []byte("sbatch")) && regexp.MustCompile(`(?m)^[^#\n]*[(\[=]\s*f?["']sbatch[\s"']`).Match(source)
}
