package sharing

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// launchers run a command that is among their arguments.
	launchers = strings.Fields("srun mpirun mpiexec env nohup nice timeout stdbuf exec numactl taskset command time " +
		"xargs parallel apptainer singularity")
	// textOnly commands take no files, and do no work.
	textOnly = strings.Fields(": echo printf date hostname true false pwd unset ulimit umask shopt module ml " +
		"dirname basename realpath readlink mktemp uuidgen seq squeue sacct kill")
	// lookers only look at the files that they are given.
	lookers = strings.Fields("ls cat grep egrep find stat wc head tail compgen du file md5sum sha256sum")
	readers = strings.Fields("cat grep egrep wc head tail")
	// movers handle files without regard to what is in them.
	movers = strings.Fields("cp rsync scp tar gzip gunzip zip unzip chmod wget curl mv ln rm rmdir mkdir")
	shells = strings.Fields("sh bash dash ksh zsh")
	// known commands are looked for behind a launcher.
	known = slices.Concat(shells, strings.Fields("flock lockfile dotlockfile sqlite3 duckdb inotifywait"))
)

// streams are a statement's redirections.
type streams struct {
	// output is a file that is written from its start, and input a text.
	output, input     string
	appends, silenced bool
}

func (r *reader) redirect(redirects []*syntax.Redirect) (s streams) {
	for _, redirect := range redirects {
		name, number := r.expand(redirect.Word), ""
		if redirect.N != nil {
			number = strings.Trim(redirect.N.Value, "{}")
		}
		switch redirect.Op { //nolint:exhaustive // the others are handled alike
		case syntax.Hdoc, syntax.DashHdoc:
			s.input = r.expand(redirect.Hdoc)
			continue
		case syntax.WordHdoc:
			s.input = name
			continue
		case syntax.DplIn, syntax.DplOut:
			s.silenced = s.silenced || number == "2"
			continue
		case syntax.RdrIn:
			r.look(name)
			r.reads(name)
		case syntax.RdrOut, syntax.RdrAll:
			s.silenced = s.silenced || name == "/dev/null" && (number == "2" || redirect.Op == syntax.RdrAll)
			if number == "" && name != "/dev/null" {
				s.output = name
			}
			r.name(name)
		default:
			s.appends = true
			r.name(name)
		}
		if number != "" {
			r.descriptors[number], r.variables[number] = r.absolute(name), number
		}
	}
	return s
}

func (r *reader) command(words []string, s streams, h heed) {
	if len(words) == 0 {
		return
	}
	defer func() { r.lastCommand = slices.Clip(words) }()
	name, args := path.Base(words[0]), words[1:]
	switch {
	case r.functions[words[0]] != nil:
		r.nested(r.file, append([]string{r.args[0]}, args...), func() { r.statement(r.functions[words[0]], h) })
	case r.builtin(name, args):
	case name == "touch":
		for _, file := range operands(args) {
			r.mark(file, true)
		}
	case slices.Contains(textOnly, name):
		if s.appends {
			r.work()
		} else if s.output != "" {
			r.mark(s.output, name != "echo" && name != "printf" || isOwnName(args))
		}
	case slices.Contains(lookers, name):
		r.lookAt(name, operands(args))
	case slices.Contains(movers, name):
		r.move(name, args, h)
	case slices.Contains(launchers, name) && slices.ContainsFunc(args, isKnownCommand):
		r.command(args[slices.IndexFunc(args, isKnownCommand):], s, h)
	default:
		r.work()
		r.run(words, s, h)
	}
}

func isKnownCommand(word string) bool { return slices.Contains(known, path.Base(word)) }

// isOwnName reports whether the words say which job wrote them, as those in a lock file do.
func isOwnName(words []string) bool { return strings.Contains(strings.Join(words, ""), private) }

func operands(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "" || arg[0] == '-' })
}

// hasOption looks for a short option, also among others, or a long one.
func hasOption(args []string, short, long string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		areShort := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		return arg == long || areShort && strings.Contains(arg, short)
	})
}

// builtin reports whether the command only steers the script.
func (r *reader) builtin(name string, args []string) bool {
	first := append(operands(args), "")[0]
	switch name {
	case "[", "test":
		r.lookFor(args)
	case "cd", "pushd":
		r.cwd = r.absolute(cmp.Or(first, r.start))
	case "popd":
		r.cwd = r.start
	case "set":
		r.noclobber = r.noclobber || hasOption(args, "C", "noclobber")
	case "shift":
		r.args = slices.Delete(slices.Clone(r.args), 1, min(2, len(r.args)))
	case "read":
		for _, variable := range operands(args) {
			r.variables[variable] = unknown
		}
	case "break", "return", "exit":
		if r.loop != nil && (name != "exit" || first == "" || first == "0") {
			r.loop.breaks = true
		}
	case "continue", "wait":
	case "source", ".":
		r.reads(first)
		r.follow(first, args[min(1, len(args)):], true)
	case "eval":
		r.inline(strings.Join(args, " "), r.args)
	case "trap":
		flow := r.flow
		r.inTrap, r.tested = true, map[string]bool{}
		r.inline(first, r.args)
		r.flow = flow
	default:
		return false
	}
	return true
}

// lookFor notes the files in the arguments of test.
func (r *reader) lookFor(args []string) {
	for i, arg := range args[:max(len(args)-1, 0)] {
		testsFile := len(arg) == 2 && arg[0] == '-' && strings.ContainsAny(arg[1:], "efsdrwxLh")
		if testsFile && !strings.HasPrefix(args[i+1], "-") {
			r.look(args[i+1])
			r.tested[r.absolute(args[i+1])] = true
			if r.loop != nil {
				r.loop.tests = append(r.loop.tests, r.absolute(args[i+1]))
			}
		}
	}
}

func (r *reader) lookAt(command string, files []string) {
	switch command {
	case "grep", "egrep":
		files = files[min(1, len(files)):]
	case "find":
		files = files[:min(1, len(files))]
		if len(files) > 0 {
			files[0] += "/" + unknown
		}
	}
	for _, file := range files {
		if strings.Trim(file, "0123456789%s") != "" {
			r.look(file)
		}
		if slices.Contains(readers, command) {
			r.reads(file)
		} else if strings.Contains(file, unknown) {
			r.listed = append(r.listed, r.absolute(file))
		}
	}
}

func (r *reader) look(name string) {
	if r.loop != nil {
		r.loop.looks = append(r.loop.looks, r.absolute(name))
	}
}

// name notes a word that may be a file that the job writes.
func (r *reader) name(word string) {
	if word == "" || strings.Trim(word, unknown+private+perTask+"/.") == "" || !r.afford(len(r.cwd)) {
		return
	}
	r.picks(r.absolute(word))
	full := pattern(r.absolute(word))
	r.named = append(r.named, full)
	if r.loop != nil {
		r.own = append(r.own, full)
	}
}

// mark notes a file that is made for its presence. A bare one that has just been looked for may be a claim.
func (r *reader) mark(name string, bare bool) {
	r.name(name)
	full := r.absolute(name)
	r.markers = append(r.markers, full)
	if bare && r.tested[full] {
		r.claims = append(r.claims, full)
	}
}

// work tells a claim, which is made before the work, from a checkpoint, which is made after it.
func (r *reader) work() {
	for _, claim := range r.claims {
		r.tie(Locks, claim)
	}
	r.signals = append(r.signals, r.markers...)
	r.claims, r.markers = nil, nil
	clear(r.tested)
}

// move looks for a command that only one of several jobs can succeed in, and whose success is heeded.
func (r *reader) move(command string, args []string, h heed) {
	r.work()
	files := operands(args)
	for _, file := range files {
		r.name(file)
	}
	if len(files) == 0 {
		return
	}
	last := files[len(files)-1]
	switch command {
	case "mkdir":
		r.makeFolder(last, hasOption(args, "p", "--parents"), h)
	case "ln":
		if h == deciding && !hasOption(args, "f", "--force") {
			r.tie(Locks, last)
		}
	case "mv":
		if h == deciding {
			r.tie(Locks, files[0])
		}
		r.transfers(files[:len(files)-1], last)
	case "rmdir":
		if r.inTrap || r.hasCreated(last) {
			r.tie(Locks, last)
		}
	case "rm":
		if r.hasCreated(last) {
			r.tie(Locks, last)
		}
		if hasOption(args, "r", "--recursive") && r.afford(len(r.removed)) {
			r.removed = append(r.removed, r.absolute(last))
		}
	case "cp", "rsync", "scp":
		sources := files[:len(files)-1]
		r.copied(sources)
		r.transfers(sources, last)
		for _, source := range sources {
			r.reads(source)
		}
	}
}

func (r *reader) makeFolder(name string, mayExist bool, h heed) {
	full := r.absolute(name)
	if r.afford(len(r.listed)) && slices.Contains(r.listed, full) {
		r.tie(Picks, name)
	}
	switch {
	case h == unheeded || mayExist || slices.Contains(r.removed, full):
	case h == fatal:
		r.tie(Creates, name)
	default:
		r.tie(Locks, name)
	}
}

// hasCreated reports whether the job had to be the first to make a folder. One that it then removes is a lock.
func (r *reader) hasCreated(name string) bool {
	full := pattern(r.absolute(name))
	return slices.ContainsFunc(r.Ties, func(t Tie) bool { return t.Use == Creates && t.Path == full })
}

// run reads a command that does work.
func (r *reader) run(words []string, s streams, h heed) {
	name, args := path.Base(words[0]), words[1:]
	files := append(operands(args), "")
	text := 1 + slices.IndexFunc(args, func(arg string) bool { return hasOption([]string{arg}, "c", "--command") })
	switch {
	case name == "sleep":
		if r.loop != nil {
			r.loop.sleeps = true
		}
	case name == "flock":
		r.flock(args, s, h)
	case name == "lockfile" || name == "dotlockfile":
		r.tie(Locks, files[max(len(files)-2, 0)])
	case name == "inotifywait":
		r.tie(Awaits, files[max(len(files)-2, 0)]+"/"+unknown)
	case name == "sqlite3" || name == "duckdb":
		r.databaseShell(args, s.input)
	case slices.Contains(shells, name) && text > 0 && text < len(args):
		r.subshell(func() { r.inline(args[text], append(slices.Clone(args[text+1:]), unknown)) })
	case slices.Contains(shells, name) && s.input != "":
		r.subshell(func() { r.inline(s.input, r.args) })
	default:
		r.arguments(words, s.input)
		r.filters(name, args)
	}
}

func (r *reader) flock(args []string, s streams, h heed) {
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		if slices.Contains([]string{"-w", "-E", "--wait", "--timeout", "--conflict-exit-code"}, args[0]) {
			args = args[1:]
		}
		args = args[1:]
	}
	switch {
	case len(args) == 0:
	case len(args) == 1 && r.descriptors[args[0]] != "":
		r.tie(Locks, r.descriptors[args[0]])
	case len(args) == 1:
		r.tie(Locks, unknown)
	case strings.HasPrefix(args[1], "-"):
		args = append([]string{args[0], "sh"}, args[1:]...)
		fallthrough
	default:
		r.tie(Locks, args[0])
		r.nested(r.file, r.args, func() { r.command(args[1:], s, h) })
	}
}

// inline reads a text that the script gives to a shell.
func (r *reader) inline(text string, args []string) {
	if r.afford(len(text)) {
		asVariables := strings.NewReplacer(private, "$$", perTask, "${SLURM_ARRAY_TASK_ID}")
		text = asVariables.Replace(text[:min(len(text), maxText)])
		r.nested(r.file, args, func() { r.shell(text) })
	}
}

// nested reads a function's body or a file. args begins with its name.
func (r *reader) nested(file string, args []string, read func()) {
	if r.depth >= maxDepth {
		return
	}
	outerFile, outerArgs := r.file, r.args
	r.file, r.args = file, args
	r.depth++
	read()
	r.depth--
	r.file, r.args = outerFile, outerArgs
}
