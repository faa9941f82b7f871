package needs

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/placement"
)

var (
	// runTimeVariable matches what differs inside a job from what it was at submission.
	runTimeVariable = regexp.MustCompile(`^(SLURM|JOBRACE|BASH|CUDA_VISIBLE|XDG_RUNTIME|_CONDOR)|` +
		`^(TMP|TEMP|TMPDIR|HOSTNAME|RANDOM|OLDPWD|OPTARG|_)$`)
	freshVariables = setOf("SLURM_JOB_ID SLURM_JOBID SLURM_ARRAY_JOB_ID JOBRACE_ID RANDOM $")
	// searchPaths list the folders that commands, libraries or modules are taken from.
	searchPaths = setOf(`PATH PYTHONPATH MODULEPATH LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH MANPATH
		R_LIBS R_LIBS_USER PERL5LIB JULIA_LOAD_PATH JULIA_DEPOT_PATH MATLABPATH CLASSPATH`)
	// packagePaths are those whose folders are needed, since no check shows whether the cluster has their like.
	packagePaths = setOf("PYTHONPATH R_LIBS R_LIBS_USER PERL5LIB JULIA_LOAD_PATH JULIA_DEPOT_PATH MATLABPATH CLASSPATH")
	// disposable matches the names of variables for folders that a program can do without.
	disposable = regexp.MustCompile(`CACHE|TMP|TEMP`)
)

// lookUp returns a variable's value, or nil if it is not set.
func (r *reader) lookUp(name string) value {
	if v, assigned := r.assigned[name]; assigned {
		return v
	}
	if n, err := strconv.Atoi(name); err == nil {
		if n < 1 || n > len(r.args) {
			return nil
		}
		return r.args[n-1 : n]
	}
	home := r.home[name]
	switch {
	case name == "@" || name == "*":
		all := word{}
		for _, arg := range r.args {
			all = all.plus(arg.with(arg.text + gap))
		}
		return value{all.with(strings.TrimSuffix(all.text, gap))}
	case freshVariables[name]:
		return plain(fresh)
	case runTimeVariable.MatchString(name):
		return unknown
	case home == "":
		return nil
	case name == "HOME" || name == "USER" || name == "LOGNAME":
		return plain(home)
	case placement.IsHostVariable(name) && r.loaded:
		return unknown
	case r.peer[name] != "":
		return plain(home)
	case (r.opaque || r.loaded) && r.login[name] == "":
		// What the script has loaded may set it.
		return unknown
	}
	return value{{text: home, unset: name}}
}

// variable returns the value of a variable that the job uses. From now on its uses say what is needed of it.
func (r *reader) variable(name string) value {
	if !r.inMessage {
		r.used[name] = true
		delete(r.waiting, name)
	}
	return r.lookUp(name)
}

// variableOr is for a use that has a default.
func (r *reader) variableOr(name string, fallback value) (v value) {
	given := r.variable(name)
	for _, w := range given {
		if w.text != "" {
			w.optional = w.optional || w.unset == name
			v = v.or(value{w})
		}
	}
	if len(v) == 0 || len(v) < len(given) || slices.Contains(v, unknown[0]) {
		return v.or(fallback)
	}
	return v
}

func orUnknown(v value) value {
	if len(v) == 0 {
		return unknown
	}
	return v
}

// set assigns a variable. If the job never uses it, it is meant for a program.
func (r *reader) set(name string, v value, isExported bool) {
	if r.optional {
		v = v.plus(value{{optional: true}})
	}
	r.assigned[name] = v
	if searchPaths[name] || bindVariables[name] {
		return
	}
	u := useOfKey(name)
	u.Variable, u.rootedOnly = name, true
	u.Optional = !isExported && r.home[name] == "" || disposable.MatchString(name)
	r.unlessUsed(name, func() {
		for _, w := range v {
			u.Partial = r.isRoot(w)
			r.argument(w, u)
		}
	})
}

// isRoot reports whether a word is one of the folders that a login names, such as the home folder or scratch.
// What is only handed such a folder takes it for the start of other names.
func (r *reader) isRoot(w word) bool {
	return r.roots[strings.TrimSuffix(w.text, "/")]
}

// unlessUsed puts off a note until the end, so that a folder which only begins longer paths is not needed whole.
func (r *reader) unlessUsed(name string, note func()) {
	at, cwd := r.place, r.cwd()
	r.waiting[name] = append(r.waiting[name], func() {
		r.place, r.assigned["PWD"] = at, cwd
		note()
	})
}

// extend notes the folders that an assignment adds to a search path. fresh stands for those that it had.
func (r *reader) extend(name string, v value) {
	for _, w := range v {
		var bin, kept []string
		for _, folder := range filepath.SplitList(w.text) {
			if folder == fresh {
				kept = append(kept, `"$PATH"`)
				continue
			}
			found := r.noteSearched(w.with(folder), "")
			if packagePaths[name] {
				r.note(w.with(folder), use{Path: Path{Entered: true}, ifExists: true, notSystem: true})
			}
			switch name {
			case "LD_LIBRARY_PATH":
				// Without the folder, a program would fail or take other libraries. Sites install under /usr/local too.
				isLocal := strings.HasPrefix(folder, "/usr/local/")
				r.note(w.with(folder), use{Path: Path{Entered: true}, ifExists: true, notSystem: !isLocal})
			case "PYTHONPATH":
				r.imports = append(r.imports, found...)
			case "PATH":
				bin, kept = append(bin, found...), append(kept, r.searched(w.with(folder))...)
			}
		}
		r.bin = append(bin, r.bin...)
		// The checks need the system's commands, even if the script does without them.
		if kept = appendNew(kept, `"$PATH"`); name == "PATH" && len(kept) > 1 {
			r.step(Step{Script: "export PATH=" + strings.Join(kept, ":")})
		}
	}
	r.opaque = r.opaque || name == "MODULEPATH"
}

// inherited notes what the code has left unused: the variables that it set, and those that came with the job.
func (r *reader) inherited() {
	for _, name := range slices.Sorted(maps.Keys(r.waiting)) {
		for _, note := range r.waiting[name] {
			note()
		}
	}
	r.place = place{}
	given := environ.Parse(r.Job.Env)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		_, isAssigned := r.assigned[name]
		if r.used[name] || isAssigned || placement.IsHostVariable(name) || placement.IsJobVariable(name, nil) {
			continue
		}
		for _, text := range filepath.SplitList(given[name]) {
			if path.IsAbs(text) && !strings.HasPrefix(text, "//") {
				u := useOfKey(name)
				u.Ambient, u.Variable, u.Entered, u.unread = true, name, searchPaths[name], true
				r.note(word{text: text}, u)
			}
		}
	}
}
