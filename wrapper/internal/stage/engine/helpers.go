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
	spelledOut := []string{"$SLURM_SUBMIT_DIR/", "${SLURM_SUBMIT_DIR}/", "$PWD/", dir + "/"}
	var names []string
	for line := range bytes.Lines(joinLines(script)) {
		if !namesScript(line) {
			continue
		}
		for _, name := range programsIn(string(withoutComment(line))) {
			if i := slices.IndexFunc(spelledOut, func(prefix string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
				name = name[len(spelledOut[i]):]
			}
			name = filepath.Clean(name)
			if kind := filepath.Ext(name); kind != ".sh" && kind != ".py" || !filepath.IsLocal(name) || slices.Contains(names, name) {
				continue
			}
			if names = append(names, name); len(names) == maxHelpers {
				return names
			}
		}
	}
	return names
}

// programsIn returns, without quotes, the words of a line that begin a command or follow an interpreter and its options.
// Nearly every script comes here, so it does without the cost of compiling a pattern.
func programsIn(line string) (programs []string) {
	line = strings.ReplaceAll(strings.ReplaceAll(line, `"`, ""), "'", "")
	for command := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune(";&|(`", c) }) {
		begins, interpreted := true, false
		for word := range strings.FieldsFuncSeq(command, func(c rune) bool { return strings.ContainsRune(" \t\r\n)<>", c) }) {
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

// pythonSubmits looks for a string that begins with the command, which spares the usage notes in docstrings.
func pythonSubmits(source []byte) bool {
	return bytes.Contains(source, []byte("sbatch")) && regexp.MustCompile(`(?m)^[^#\n]*[(\[=]\s*f?["']sbatch[\s"']`).Match(source)
}
