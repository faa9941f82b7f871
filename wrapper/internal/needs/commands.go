package needs

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/shell"
)

// software is what is known of how the script has changed its environment so far.
type software struct {
	// opaque says that it did something that is not repeated on the login node, so no later step can be judged.
	opaque bool
	// loaded says that it loaded a module or an environment, and ownPath that it set PATH.
	loaded, ownPath bool
}

var (
	purge = regexp.MustCompile(`(?m)^[^#\n]*\b(module|ml)\s+(--?\w+\s+)*(purge|reset|restore)\b`)
	// environmentFile matches the files that do nothing but set up a shell.
	environmentFile = regexp.MustCompile(`(^|/)(activate|conda\.sh|mamba\.sh|setup-env\.sh|\.bashrc|\.bash_profile|\.profile)$|^/etc/(profile|bashrc)|/init/(bash|sh|profile)$`)
	condaHook       = regexp.MustCompile(`^eval "?\$\((conda shell\.(bash|posix) hook|(micro)?mamba shell hook( (-s|--shell)[ =]bash)?)\)"?$`)

	// takesNoFiles lists the commands whose arguments are only text, or name what need not exist.
	takesNoFiles = strings.Fields(": echo printf rm rmdir set shift unset exit return trap ulimit umask wait sleep kill true false " +
		"read shopt alias break continue let popd pwd ssh command which type hash getopts mapfile readarray disown builtin")
	// launchers run a command that is among their arguments.
	launchers = strings.Fields("srun mpirun mpiexec env nohup nice timeout stdbuf exec numactl taskset")
	// computeNodeCommands may well be missing from a login node.
	computeNodeCommands = strings.Fields("nvidia-smi rocm-smi amd-smi ibstat")
)

func (r *reader) call(c *syntax.CallExpr) {
	if len(c.Args) == 0 {
		r.assign(c.Assigns)
		return
	}
	for _, a := range c.Assigns {
		r.named(r.expand(a.Value), Path{})
	}
	words := make([]value, len(c.Args))
	for i, arg := range c.Args {
		words[i] = r.expand(arg)
	}
	name, args := words[0].Home, words[1:]
	if words[0].partial {
		name = ""
	}
	switch {
	case r.functions[name] != nil:
		r.nested(args, func() { r.statement(r.functions[name]) })
	case name == "cd" || name == "pushd":
		r.changeFolder(args)
	case name == "source" || name == ".":
		r.source(args)
	case name == "eval":
		if text := source(c); condaHook.MatchString(text) {
			r.step(Step{Script: text})
		} else {
			r.opaque = true
		}
	case name == "module" || name == "ml":
		r.module(name, args)
	case slices.Contains([]string{"conda", "mamba", "micromamba"}, name) && len(args) > 0 && args[0].Home == "activate":
		r.activate(words)
	case name == "spack" || name == "uenv":
		r.opaque = true
	case name == "mkdir" || name == "touch" || name == "tee" || name == "virtualenv" ||
		slices.ContainsFunc(args[:min(2, len(args))], func(v value) bool { return v.Home == "venv" }) && name != "ls":
		for _, arg := range args {
			r.created(arg, name != "touch" && name != "tee")
		}
	case slices.Contains(takesNoFiles, name):
		r.textOnly(name, args)
	default:
		r.run(words[0], args)
	}
}

func (r *reader) textOnly(name string, args []value) {
	for _, arg := range args {
		switch name {
		case "read", "unset", "mapfile", "readarray", "getopts":
			r.assigned[arg.Home] = unknown
		}
	}
	if name == "popd" {
		r.cwd = unknown
	}
	if name == "shift" || name == "set" && slices.Contains(args, r.literal("--")) {
		r.setPositional(nil)
	}
}

func (r *reader) setPositional(args []value) {
	for i := range 9 {
		r.assigned[strconv.Itoa(i+1)] = unknown
		if i < len(args) {
			r.assigned[strconv.Itoa(i+1)] = args[i]
		}
	}
}

// nested reads a function's body or a file, with its arguments.
func (r *reader) nested(args []value, read func()) {
	if r.depth >= maxDepth {
		return
	}
	before := maps.Clone(r.assigned)
	r.depth++
	r.setPositional(args)
	read()
	r.depth--
	for i := range 9 {
		name := strconv.Itoa(i + 1)
		if delete(r.assigned, name); before[name] != (value{}) {
			r.assigned[name] = before[name]
		}
	}
}

func (r *reader) run(program value, args []value) {
	r.program(program, false)
	launches := slices.Contains(launchers, program.Home)
	for _, arg := range args {
		if launches && (r.lookPath(arg.Home) != "" || strings.Contains(arg.Home, "/") && isExecutable(r.absolute(arg).Home)) {
			r.program(arg, false)
			launches = slices.Contains(launchers, arg.Home)
		} else {
			r.argument(arg)
		}
	}
}

// program notes a command. One that home does not have either must come from what the script loads.
func (r *reader) program(v value, evenIfUnknown bool) {
	if strings.Contains(v.Home, "/") {
		r.named(v, Path{Role: Program})
		return
	}
	found := r.lookPath(v.Home)
	if v.partial || found == "" && !evenIfUnknown || r.ownPath || r.optional || r.onPeer || r.seen["command "+v.Home] || slices.Contains(computeNodeCommands, v.Home) {
		return
	}
	r.seen["command "+v.Home] = true
	r.step(Step{Script: "command -v " + shell.Quote(v.Home), Need: Command, Name: v.Home})
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if active := r.home[variable]; active != "" && active != r.login[variable] && strings.HasPrefix(found, active+"/") && !r.loaded {
			r.step(Step{Script: `[ "$VIRTUAL_ENV$CONDA_PREFIX" ]`, Need: Inherited, Name: v.Home, Activated: active})
		}
	}
}

func (r *reader) lookPath(name string) string {
	if name == "" || strings.Contains(name, "/") {
		return ""
	}
	for _, folder := range filepath.SplitList(r.home["PATH"]) {
		if full := filepath.Join(folder, name); filepath.IsAbs(folder) && isExecutable(full) {
			return full
		}
	}
	return ""
}

func isExecutable(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (r *reader) step(s Step) {
	if r.optional {
		s.Need = ""
	}
	if !r.opaque {
		r.Steps = append(r.Steps, s)
	}
}

func (r *reader) changeFolder(args []value) {
	args = slices.DeleteFunc(args, func(v value) bool { return len(v.Home) > 1 && v.Home[0] == '-' })
	if len(args) == 0 {
		args = []value{r.variable("HOME")}
	}
	r.named(args[0], Path{})
	if r.cwd = r.absolute(args[0]); r.cwd.partial || args[0].Home == "-" {
		r.cwd = unknown
	}
}

// spelt returns the words as the cluster gets them, if all are known.
func spelt(words []value) (texts []string, known bool) {
	for _, word := range words {
		texts = append(texts, word.There)
	}
	return texts, !slices.ContainsFunc(words, func(word value) bool { return word.partial })
}

func (r *reader) source(args []value) {
	if len(args) == 0 {
		return
	}
	file := r.absolute(args[0])
	if args[0].Home == "activate" {
		r.activate(append([]value{r.literal("source")}, args...))
		return
	}
	r.note(args[0], Path{})
	copied := ""
	if !file.partial {
		copied = r.Copied(file.There)
	}
	words, known := spelt(append([]value{file}, args[1:]...))
	switch {
	case copied != "" && !environmentFile.MatchString(file.There) && r.readSourced(copied, args[1:]):
	case copied == "" && known && environmentFile.MatchString(file.There) && !r.isMade(file.Home):
		r.step(Step{Script: "source " + shell.Join(words...)})
		r.loaded = r.loaded || path.Base(file.There) == "activate"
	default:
		r.opaque = true
	}
}

func (r *reader) activate(args []value) {
	words, known := spelt(args)
	if r.opaque = r.opaque || !known; len(words) > 2 && strings.Contains(words[2], "/") {
		folder := r.absolute(args[2])
		words[2], r.opaque = folder.There, r.opaque || folder.partial
	}
	r.step(Step{Script: shell.Join(words...), Need: Environment, Name: args[len(args)-1].Home})
	r.loaded = true
}

func (r *reader) module(command string, args []value) {
	words, known := spelt(args)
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
		r.opaque = r.opaque || slices.ContainsFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, "-") && (!path.IsAbs(name) || r.Copied(name) != "")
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
		if names = words; command != "ml" {
			return
		}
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
