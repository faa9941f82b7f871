package engine

import (
	"bytes"
	"path/filepath"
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
func HelperTie(j job.Job) string { return findInHelpers(j, tie, nil) }

// Submits says where the job calls sbatch, if its script or such a helper does.
func Submits(j job.Job) string {
	inShell := func(source []byte) string { return find(submissions, source) }
	if where := inShell(j.Script); where != "" {
		return where
	}
	return findInHelpers(j, inShell, func(source []byte) string {
		if bytes.Contains(source, []byte("sbatch")) && pythonSubmits().Match(source) {
			return callsSbatch
		}
		return ""
	})
}

// findInHelpers follows shell scripts into those that they run. inPython may be nil.
func findInHelpers(j job.Job, inShell, inPython func(source []byte) string) string {
	names := helpersRunBy(j.Script, j.Dir)
	for i := 0; i < min(len(names), maxHelpers); i++ {
		name, look := names[i], inShell
		isPython := strings.HasSuffix(name, ".py")
		if isPython {
			look = inPython
		}
		if look == nil {
			continue
		}
		source, _ := smallfile.Read(filepath.Join(j.Dir, name), maxHelperSize)
		if why := look(source); why != "" {
			return "in " + name + ", " + why
		}
		if isPython {
			continue
		}
		for _, next := range helpersRunBy(source, j.Dir) {
			if !slices.Contains(names, next) {
				names = append(names, next)
			}
		}
	}
	return ""
}

// helpersRunBy returns, relative to dir, the scripts in it that a script runs or sources.
// One that is only copied or shown does not count.
func helpersRunBy(script []byte, dir string) []string {
	if !namesScript(script) {
		return nil
	}
	spelledOut := []string{"$SLURM_SUBMIT_DIR/", "${SLURM_SUBMIT_DIR}/", "$PWD/", dir + "/"}
	var names []string
	for line := range bytes.Lines(joinLines(script)) {
		if !namesScript(line) {
			continue
		}
		for _, name := range programsIn(string(withoutComment(line))) {
			for _, prefix := range spelledOut {
				if rest, found := strings.CutPrefix(name, prefix); found {
					name = rest
					break
				}
			}
			name = filepath.Clean(name)
			kind := filepath.Ext(name)
			if kind != ".sh" && kind != ".py" || !filepath.IsLocal(name) || slices.Contains(names, name) {
				continue
			}
			names = append(names, name)
			if len(names) == maxHelpers {
				return names
			}
		}
	}
	return names
}

// programsIn returns the unquoted words of a line that begin a command or follow an interpreter and its options.
func programsIn(line string) (programs []string) {
	line = strings.ReplaceAll(strings.ReplaceAll(line, `"`, ""), "'", "")
	endsCommand := func(c rune) bool { return strings.ContainsRune(";&|(`", c) }
	endsWord := func(c rune) bool { return strings.ContainsRune(" \t\r\n)<>", c) }
	for command := range strings.FieldsFuncSeq(line, endsCommand) {
		begins, interpreted := true, false
		for word := range strings.FieldsFuncSeq(command, endsWord) {
			if interpreted && word[0] == '-' {
				continue
			}
			if begins || interpreted {
				programs = append(programs, word)
			}
			begins = slices.Contains([]string{"then", "do", "else", "exec", "time", "srun"}, lastName(word))
			interpreted = word == "." || isInterpreter(lastName(word))
		}
	}
	return programs
}

// lastName returns the program in /usr/bin/bash or in RUN=bash.
func lastName(word string) string { return word[strings.LastIndexAny(word, "/=")+1:] }

func isInterpreter(name string) bool {
	return name == "bash" || name == "sh" || name == "source" || strings.TrimRight(name, "0123456789.") == "python"
}

func namesScript(text []byte) bool {
	return bytes.Contains(text, []byte(".sh")) || bytes.Contains(text, []byte(".py"))
}

// pythonSubmits matches a string that begins with the command, which spares the usage notes in docstrings.
var pythonSubmits = lazily(`(?m)^[^#\n]*[(\[=]\s*f?["']sbatch[\s"']`)
