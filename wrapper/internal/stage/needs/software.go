package needs

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/environ"
)

// software is what is known of how the script has changed its environment so far.
type software struct {
	// opaque says that it did something that is not repeated on the login node, so no later step can be judged.
	opaque bool
	// loaded says that it loaded a module or an environment, and ownPath that it put an unknown folder on PATH.
	loaded, ownPath bool
	// environment is the folder at home of the one that it has activated, and condaRoot that of its conda.
	environment, condaRoot string
	// hook is the command whose output the next eval is given, if that only sets up a shell.
	hook string
}

var (
	purge = regexp.MustCompile(`(?m)^[^#\n]*\b(module|ml)\s+(--?\w+\s+)*(purge|reset|restore)\b`)
	// environmentFile matches the files that do nothing but set up a shell.
	environmentFile = regexp.MustCompile(`(^|/)(activate|conda\.sh|mamba\.sh|setup-env\.sh)$|` +
		`^/etc/(profile|bashrc|bash\.bashrc)|/init/(bash|sh|profile)$`)
	loginFiles = setOf(".bashrc .bash_profile .bash_login .profile")
	// describesSystem matches the files that set only variables which name the operating system.
	describesSystem = regexp.MustCompile(`^/(etc|usr/lib)/[\w-]+-release$`)
	condaHook       = regexp.MustCompile(`^(shell\.(bash|posix) hook|shell hook( (-s|--shell)[ =]bash)?)$`)
	loadVerbs       = setOf("activate deactivate run load env shell shell.bash shell.posix")
	condas          = setOf("conda mamba micromamba")
)

func (r *reader) step(s Step) {
	if r.optional {
		s.Need = ""
	}
	if !r.opaque && r.container == nil {
		r.Steps = append(r.Steps, s)
	}
}

func (r *reader) source(args []word) {
	if len(args) == 0 {
		return
	}
	if args[0].text == "activate" {
		r.usesSoftware(cmp.Or(r.lookPath("conda"), r.home["CONDA_EXE"]))
		r.activate(append(plain("source"), args...))
		return
	}
	file := orUnknown(r.resolve(args[0]))[0]
	folder, name := path.Split(file.text)
	switch {
	case describesSystem.MatchString(file.text):
	case loginFiles[name] && path.Clean(folder) == path.Clean(r.home["HOME"]):
		r.step(Step{Script: "source ~/" + name})
	case environmentFile.MatchString(file.text):
		r.note(args[0], use{Path: Path{Role: Sourced}, unread: true})
		words := append([]word{file}, args[1:]...)
		r.opaque = r.opaque || !areKnown(words) || r.isMade(file.text) || !r.onPeer && r.Travels(file.text)
		r.step(Step{Script: "source " + shell.Join(textsOf(words)...)})
		prefix := path.Dir(path.Clean(folder))
		switch {
		case name == "activate" && len(args) > 1:
			r.condaRoot = prefix
			r.enter(args[1])
		case name == "activate":
			r.enter(word{text: prefix})
		case name == "conda.sh":
			r.condaRoot = path.Dir(prefix)
		}
	default:
		isRead, given := false, r.args
		if len(args) > 1 {
			given = args[1:]
		}
		for _, found := range r.note(args[0], use{Path: Path{Role: Sourced}, unread: true}) {
			isRead = r.readAs(found, func(text string) { r.sourceText(text, given) }) || isRead
		}
		r.opaque = r.opaque || !isRead
	}
}

func (r *reader) evaluate(args []word) {
	hook := r.hook
	if r.hook = ""; hook != "" && joined(args).text == anything {
		r.step(Step{Script: `eval "$(` + hook + `)"`})
		return
	}
	r.opaque = r.opaque || len(args) > 0 && strings.HasPrefix(args[0].text, anything)
	r.script(args)
}

// enter follows the job into an environment, which is given by its folder or by conda's name for it.
func (r *reader) enter(environment word) {
	r.environment, r.loaded = anything, true
	if strings.Contains(environment.text, "/") {
		r.environment = orUnknown(r.resolve(environment))[0].text
	} else if prefix := r.condaPrefix(environment.text); prefix != "" {
		r.environment = prefix
	}
	r.usesSoftware(r.environment)
	r.editables(r.environment)
}

func (r *reader) usesSoftware(name string) {
	if path.IsAbs(name) && !r.onPeer && r.container == nil && !isInAny(system, name) && r.stat(name) != nil {
		r.Software = appendNew(r.Software, name)
	}
}

// useCondaOf has environments' names looked up in the installation of a conda that is called by its path.
func (r *reader) useCondaOf(program word) {
	if strings.Contains(program.text, "/") {
		r.condaRoot = path.Dir(path.Dir(orUnknown(r.resolve(program))[0].text))
	}
}

// activate reads conda activate NAME and its like.
func (r *reader) activate(words []word) {
	environment := word{text: "base"}
	if names := operands(words[2:]); len(names) > 0 {
		environment = names[0]
	}
	words = r.withFolderOf(environment, words)
	r.perhaps(environment.optional, func() {
		r.step(Step{Script: shell.Join(textsOf(words)...), Need: Environment, Name: environment.text})
	})
	r.enter(environment)
}

// withFolderOf returns the words with an environment's folder in full. One that the job makes cannot be tried before.
func (r *reader) withFolderOf(environment word, words []word) []word {
	full := environment
	if strings.Contains(environment.text, "/") {
		full = orUnknown(r.resolve(environment))[0]
	}
	words = slices.Clone(words)
	if i := slices.Index(words, environment); i >= 0 {
		words[i] = full
	}
	isMade := r.seen["created "+environment.text] || r.seen["created "] || r.isMade(full.text)
	r.opaque = r.opaque || isMade || !areKnown(words)
	return words
}

// cutOption returns the value of an option that has one of these names, and the other words.
func cutOption(args []word, names ...string) (given word, rest []word) {
	for i, arg := range args {
		switch name, text, hasValue := strings.Cut(arg.text, "="); {
		case !slices.Contains(names, name):
		case hasValue:
			return arg.with(text), slices.Delete(slices.Clone(args), i, i+1)
		case i+1 < len(args):
			return args[i+1], slices.Delete(slices.Clone(args), i, i+2)
		}
	}
	return word{}, args
}

// manages reports whether a command makes, fills or enters an environment, and reads it if so.
func (r *reader) manages(name string, words []word) bool {
	args := words[1:]
	verb := strings.Join(textsOf(args[:min(2, len(args))]), " ") + " "
	is := func(start string) bool { return strings.HasPrefix(verb, start+" ") }
	if program := words[0].text; condas[name] && program != name {
		// Only the cluster's own may be run on the login node.
		r.opaque = r.opaque || !path.IsAbs(program) || !r.onPeer && r.Travels(program)
	}
	if condas[name] || name == "uv" || name == "pixi" {
		// The shell's function runs the program that a variable names.
		variable := map[string]string{"conda": "CONDA_EXE", "micromamba": "MAMBA_EXE"}[name]
		r.usesSoftware(cmp.Or(r.lookPath(name), r.home[variable]))
	}
	r.noteWalked(name, args)
	r.noteUnbuilt(name, args)
	switch {
	case name == "venv" || name == "virtualenv" || name == "uv" && is("venv"):
		for _, arg := range operands(args) {
			if name == "uv" && arg.text == "venv" {
				arg.text = ".venv"
			}
			r.makeEnvironment(arg)
		}
	case condas[name] && is("activate"):
		r.activate(words)
	case condas[name] && condaHook.MatchString(strings.Join(textsOf(args), " ")) && areKnown(words):
		r.hook = shell.Join(textsOf(words)...)
		r.useCondaOf(words[0])
	case condas[name] && (is("create") || is("env create")):
		environment, rest := cutOption(args, "-n", "--name", "-p", "--prefix")
		if r.seen["created "+environment.text] = true; strings.Contains(environment.text, "/") {
			r.makeEnvironment(environment)
		}
		r.arguments(rest, use{ifExists: true})
	case condas[name] && is("run"):
		r.runIn(words)
	case is("install") && (condas[name] || strings.HasPrefix(name, "pip")) || name == "uv" && is("pip install"):
		for _, arg := range args {
			// A package's command has its name, as a rule.
			r.seen["command "+arg.text[:strings.IndexAny(arg.text+"=", "=<>[")]] = true
		}
		r.arguments(args, use{ifExists: true})
	case is("run") && (name == "uv" || name == "poetry" || name == "pixi"):
		before := r.software
		for _, prefix := range r.managed(name, args) {
			r.enter(prefix)
		}
		r.opaque = true
		r.launch(false, args[1:])
		r.software = before
	case name == "pixi" && is("shell-hook"):
		for _, prefix := range r.managed(name, args) {
			r.enter(prefix)
		}
	case name == "spack":
		r.spack(args)
	default:
		r.opaque = r.opaque || name == "uenv"
		return false
	}
	return true
}

// managed returns the environments in which a project's manager may run a command, with the likeliest last.
func (r *reader) managed(tool string, args []word) (prefixes value) {
	project, _ := cutOption(args, "--project", "--directory", "--manifest-path")
	in := func(name string) value {
		if project.text == "" {
			return r.above(name)
		}
		folder := orUnknown(r.resolve(project))[0].text
		if path.Ext(folder) == ".toml" {
			folder = path.Dir(folder)
		}
		return plain(path.Join(folder, name))
	}
	if tool != "pixi" {
		if own := r.lookUp("UV_PROJECT_ENVIRONMENT"); tool == "uv" && len(own) == 1 && own[0].text != "" {
			return r.resolve(own[0])
		}
		return in(".venv")
	}
	named, _ := cutOption(args, "-e", "--environment")
	for _, folder := range in(".pixi/envs") {
		if chosen := folder.text + "/" + named.text; named.text != "" && r.stat(chosen) != nil {
			return plain(chosen)
		}
		// A task may belong to another environment.
		words := operands(args)
		if len(words) > 1 && r.stat(folder.text+"/default/bin/"+words[1].text) == nil {
			others, _ := filepath.Glob(shell.EscapeGlob(folder.text) + "/*")
			for _, other := range others {
				prefixes = append(prefixes, word{text: other})
			}
		}
		prefixes = append(prefixes, word{text: folder.text + "/default"})
	}
	return prefixes
}

func (r *reader) makeEnvironment(folder word) {
	r.note(folder, use{Path: Path{Output: true, Target: true}})
	r.made = append(r.made, textsOf(r.resolve(folder))...)
}

// runIn reads conda run, which activates an environment for one command.
func (r *reader) runIn(words []word) {
	before := r.software
	r.useCondaOf(words[0])
	environment, rest := cutOption(words[2:], "-n", "--name", "-p", "--prefix")
	if option := "-n"; environment.text != "" {
		if strings.Contains(environment.text, "/") {
			option = "-p"
		}
		try := r.withFolderOf(environment, []word{words[0], words[1], {text: option}, environment, {text: "true"}})
		r.step(Step{Script: shell.Join(textsOf(try)...), Need: Environment, Name: environment.text})
		r.enter(environment)
	}
	r.opaque = true
	r.launch(true, rest)
	r.software = before
}

func (r *reader) spack(args []word) {
	if call := textsOf(args); !r.onPeer && r.container == nil && len(r.Spack) < maxPaths {
		if !areKnown(args) {
			call = nil
		}
		r.Spack = append(r.Spack, call)
	}
	words := textsOf(operands(args))
	switch line := strings.Join(words, " "); {
	case !areKnown(args):
		r.opaque = true
	case strings.HasPrefix(line, "load "):
		script := "spack " + shell.Join(textsOf(args)...)
		r.step(Step{Script: script, Need: Package, Name: line[len("load "):]})
		if r.loaded = true; r.captured && slices.Contains(textsOf(args), "--sh") {
			r.hook = script
		}
	case len(words) == 3 && strings.HasPrefix(line, "env activate ") &&
		(path.IsAbs(words[2]) || !r.exists(word{text: words[2]})):
		r.step(Step{Script: "spack env activate " + shell.Quote(words[2]), Need: Package, Name: words[2]})
		r.loaded = true
	case len(words) > 0 && !slices.Contains([]string{"find", "list", "location", "unload"}, words[0]):
		r.opaque = true
	}
}

func (r *reader) module(command string, args []word) {
	words, known := textsOf(args), areKnown(args)
	defer func(was bool) { r.optional = was }(r.optional)
	r.optional = r.optional || joined(args).optional
	words = slices.DeleteFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "--") && word != "--force" || word == "-q" || word == "-s"
	})
	r.opaque, r.loaded = r.opaque || !known, true
	if len(words) == 0 {
		return
	}
	verb, names := words[0], words[1:]
	switch verb {
	case "load", "add":
	case "use":
		for _, folder := range operands(args)[1:] {
			r.noteSearched(folder, "")
		}
		r.opaque = r.opaque || slices.ContainsFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, "-") && (!path.IsAbs(name) || !r.onPeer && r.Travels(name))
		})
		fallthrough
	case "--force", "purge", "reset", "restore", "unload", "rm", "del", "unuse", "swap", "switch", "try-load":
		if verb == "--force" && (len(names) == 0 || names[0] != "purge" && names[0] != "unload") {
			r.opaque = true
		}
		r.step(Step{Script: "module " + shell.Join(r.moduleNames(words)...)})
		return
	case "list", "avail", "av", "spider", "show", "whatis", "help", "save":
		return
	default:
		if command != "ml" {
			return
		}
		names = words
	}
	for _, name := range r.moduleNames(names) {
		if unloaded, unloads := strings.CutPrefix(name, "-"); unloads {
			r.step(Step{Script: "module unload " + shell.Quote(unloaded)})
		} else {
			r.step(Step{Script: "module load " + shell.Quote(name), Need: Module, Name: name})
		}
	}
}

// moduleNames maps the names as far as the job's own text is mapped.
func (r *reader) moduleNames(words []string) (names []string) {
	for _, word := range words {
		if r.file == "" && !r.onPeer && r.afford(r.searchEffort()) && bytes.Contains(r.Job.Script, []byte(word)) {
			names = append(names, renamed(word, r.Cluster.Modules)...)
		} else {
			names = append(names, word)
		}
	}
	return names
}

// InheritedModules returns, under the cluster's names, the modules that the user loaded before submitting.
// There are none for a script that purges them. jobrace's own module serves only the submitting.
func InheritedModules(j job.Job, homeLogin []string, names map[string]string) (modules []string) {
	if purge.Match(j.Script) {
		return nil
	}
	atLogin := strings.Split(environ.Parse(homeLogin)["LOADEDMODULES"], ":")
	for module := range strings.SplitSeq(environ.Parse(j.Env)["LOADEDMODULES"], ":") {
		isOurs := slices.Contains(strings.Split(strings.ToLower(module), "/"), "jobrace")
		if module != "" && !slices.Contains(atLogin, module) && !isOurs {
			modules = append(modules, renamed(module, names)...)
		}
	}
	return modules
}

func renamed(module string, names map[string]string) []string {
	if mapped, found := names[module]; found {
		return strings.Fields(mapped)
	}
	return []string{module}
}

// HomeName returns the key of `modules` that gives a module this name on the cluster, or else the name itself.
func HomeName(module string, names map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if slices.Contains(strings.Fields(names[name]), module) {
			return name
		}
	}
	return module
}
