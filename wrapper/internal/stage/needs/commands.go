package needs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/shell"
)

var (
	// takesNoFiles lists the commands whose arguments are only text, or name what need not exist.
	takesNoFiles = strings.Fields(`: echo printf rm rmdir set shift unset exit return trap ulimit umask wait sleep kill
		true false read shopt alias break continue let popd pwd ssh command which type hash getopts mapfile readarray
		disown builtin`)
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
		delete(r.assigned, name)
		if before[name] != (value{}) {
			r.assigned[name] = before[name]
		}
	}
}

func (r *reader) run(program value, args []value) {
	r.program(program, false)
	launches := slices.Contains(launchers, program.Home)
	for _, arg := range args {
		if launches && r.isProgram(arg) {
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
	isKnown := !v.partial && (found != "" || evenIfUnknown)
	isExcused := r.ownPath || r.optional || r.onPeer || slices.Contains(computeNodeCommands, v.Home)
	if !isKnown || isExcused || r.seen["command "+v.Home] {
		return
	}
	r.seen["command "+v.Home] = true
	r.step(Step{Script: "command -v " + shell.Quote(v.Home), Need: Command, Name: v.Home})
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		active := r.home[variable]
		if active != "" && active != r.login[variable] && strings.HasPrefix(found, active+"/") && !r.loaded {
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
	r.cwd = r.absolute(args[0])
	if r.cwd.partial || args[0].Home == "-" {
		r.cwd = unknown
	}
}

func (r *reader) isProgram(v value) bool {
	return r.lookPath(v.Home) != "" || strings.Contains(v.Home, "/") && isExecutable(r.absolute(v).Home)
}
