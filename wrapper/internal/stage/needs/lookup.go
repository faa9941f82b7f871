package needs

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/machine/tree"
)

// neverChecked lists the commands that a login node may well lack, and those that every job has.
var neverChecked = setOf("nvidia-smi rocm-smi amd-smi ibstat seff exec time")

// program notes a command, and returns the files that it may be. isSure says that it is certain to be one.
func (r *reader) program(w word, isSure bool) (files []string) {
	role := use{Path: Path{Role: Program}, unread: true}
	if strings.Contains(w.text, "/") {
		files = r.note(w, role)
		for _, file := range files {
			// A command of an environment is run by its Python.
			if prefix := path.Dir(path.Dir(file)); path.Base(path.Dir(file)) == "bin" && !isInAny(system, file) {
				r.editables(prefix)
			}
		}
		return files
	}
	if !w.isKnown() || !isSure || r.container != nil || r.onPeer {
		return nil
	}
	file := r.lookPath(w.text)
	isEnvironments := r.environment != "" && r.isExecutable(r.environment+"/bin/"+w.text)
	if !isEnvironments && file != "" && !r.Travels(file) {
		r.usesSoftware(file)
	}
	isAdded := file != "" && slices.Contains(r.bin, path.Dir(file))
	switch {
	case file == "":
		if !r.optional && !neverChecked[w.text] && !r.seen["command "+w.text] && commandName.MatchString(w.text) {
			r.Unknown = appendNew(r.Unknown, w.text)
		}
		return nil
	case isAdded && r.Travels(file):
		return r.note(word{text: file}, role)
	case isAdded:
		files = r.note(word{text: file}, role)
	case r.Travels(file) && !isInAny(system, file):
		role.Variable = "PATH"
		files = r.note(word{text: file}, role)
	}
	r.needCommand(w.text, file)
	return files
}

// needCommand makes sure that the cluster has a command, which is that file at home.
func (r *reader) needCommand(name, file string) {
	isExcused := r.ownPath || r.optional || r.container != nil || neverChecked[name]
	if isExcused || !r.seen.add("command "+name) {
		return
	}
	r.step(Step{Script: "command -v " + shell.Quote(name), Need: Command, Name: name})
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		active := r.home[variable]
		if !isInside(active, file) || r.loaded {
			continue
		}
		if r.editables(active); active != r.login[variable] {
			r.step(Step{Script: `[ "$VIRTUAL_ENV$CONDA_PREFIX" ]`, Need: Inherited, Name: name, Activated: active})
		}
	}
}

// searched returns a folder that the script puts on PATH as a step spells it, if it is the cluster's own.
func (r *reader) searched(folder word) (quoted []string) {
	full := r.resolve(folder)
	r.ownPath = r.ownPath || folder.text != "" && (len(full) == 0 || !areKnown(full))
	for _, w := range full {
		if w.isKnown() && (r.onPeer || !r.Travels(w.text)) {
			quoted = append(quoted, shell.Quote(w.text))
		}
	}
	return quoted
}

// lookPath passes over jobrace's stand-ins, which are no software of the job's.
func (r *reader) lookPath(name string) string {
	if name == "" || strings.Contains(name, "/") || r.onPeer {
		return ""
	}
	for _, folder := range slices.Concat(r.bin, filepath.SplitList(r.home["PATH"])) {
		if full := path.Join(folder, name); path.IsAbs(folder) && r.isExecutable(full) && !tree.IsShim(full) {
			return full
		}
	}
	return ""
}

func (r *reader) isProgram(w word) bool {
	if strings.Contains(w.text, "/") {
		return slices.ContainsFunc(r.resolve(w), func(full word) bool { return r.isExecutable(full.text) })
	}
	return r.functions[w.text] != nil || commandName.MatchString(w.text) && r.lookPath(w.text) != ""
}
