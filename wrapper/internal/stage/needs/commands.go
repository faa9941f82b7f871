package needs

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
)

var (
	// takesNoFiles lists the commands whose arguments are only text.
	takesNoFiles = setOf(`: exit return ulimit umask wait sleep kill true false shopt alias unalias break continue let
		which type hash disown jobs history dirs compgen complete enable caller times deactivate`)
	readsVariables = setOf("read unset mapfile readarray getopts")
	fileTests      = setOf("-e -f -d -s -r -w -x -L -h")
	// launchers run a command that is among their arguments.
	launchers = setOf(`srun mpirun mpiexec mpiexec.hydra ibrun aprun jsrun env nohup nice ionice timeout stdbuf exec
		numactl taskset time xargs parallel xvfb-run setsid`)
	// takesName lists the launchers' options whose value may by chance be a program's name.
	takesName   = setOf("-J --job-name -p --partition -A --account -q --qos")
	shells      = setOf("sh bash dash ksh zsh")
	interpreter = regexp.MustCompile(`^(i?python[\d.]*|pypy3?|Rscript|R|julia|matlab|octave|perl|ruby|node)$`)
	submitters  = setOf("sbatch condor_submit condor_submit_dag")
)

func (r *reader) call(c *syntax.CallExpr) {
	if len(c.Args) == 0 {
		r.assign(c.Assigns, false)
		return
	}
	name := c.Args[0].Lit()
	r.inMessage = (name == "echo" || name == "printf") && !r.captured || name == "[" || name == "test" || name == ":"
	choices, variants := make([]value, len(c.Args)), 1
	for i, arg := range c.Args {
		choices[i] = r.fields(arg)
		variants = max(variants, len(choices[i]))
	}
	r.inMessage = false
	// Each choice of each word is in one of the variants.
	run := func() {
		r.either(variants, func(variant int) {
			var words []word
			for _, choice := range choices {
				words = append(words, split(choice[variant%len(choice)])...)
			}
			r.command(words)
		})
	}
	if len(c.Assigns) == 0 {
		run()
		return
	}
	r.subshell(func() {
		r.assign(c.Assigns, true)
		run()
	})
}

// command reads one of the shell's own commands, a function or a program.
func (r *reader) command(words []word) {
	delete(r.assigned, printed)
	if len(words) == 0 || !r.afford(stepEffort+16*len(words)) {
		return
	}
	switch name, args := words[0].text, words[1:]; {
	case r.functions[name] != nil:
		// One that calls itself is read once.
		if f := r.functions[name]; r.seen.add("function " + name) {
			r.within(f.file, func() { r.nested(args, func() { r.statement(f.body) }) })
			delete(r.seen, "function "+name)
		}
	case name == "cd" || name == "pushd":
		r.changeFolder(name, operands(args))
	case name == "popd":
		r.assigned["PWD"] = orUnknown(r.assigned["pushd"])
	case name == "source" || name == ".":
		r.source(args)
	case name == "eval":
		r.evaluate(args)
	case name == "trap":
		r.subshell(func() { r.script(args[:min(1, len(args))]) })
	case name == "command" || name == "builtin":
		if len(args) > 0 && args[0].text[0] != '-' {
			r.command(args)
		}
	case name == "module" || name == "ml":
		r.module(name, args)
	case name == "[" || name == "test":
		r.test(args)
	case name == "shift":
		n, err := strconv.Atoi(strings.Join(textsOf(args), ""))
		if err != nil {
			n = 1
		}
		r.args = r.args[min(max(n, 0), len(r.args)):]
	case name == "set":
		if len(args) > 0 && args[0].text == "--" {
			r.args = args[1:]
		}
	case readsVariables[name]:
		for _, arg := range operands(args) {
			r.assigned[arg.text] = unknown
		}
	case !takesNoFiles[name] && !r.prints(name, args):
		r.run(words, true)
	}
}

func operands(args []word) []word {
	return slices.DeleteFunc(slices.Clone(args), func(w word) bool { return len(w.text) > 1 && w.text[0] == '-' })
}

func joined(words []word) (all word) {
	for i, w := range words {
		if i > 0 {
			all.text += " "
		}
		all = all.plus(w)
	}
	return all
}

// prints reports whether a command only writes text, such as a path that it has worked out.
func (r *reader) prints(name string, args []word) bool {
	args = operands(args)
	output := value{joined(args)}
	switch {
	case name == "echo" || name == "printf":
		if name == "printf" && len(args) > 0 {
			output = fill(value(args[:1]).each(func(text string) string {
				return wildcards.ReplaceAllString(strings.TrimSuffix(text, `\n`), anything)
			}), slices.Collect(slices.Chunk(value(args[1:]), 1)))
		}
		if r.captured {
			r.perhaps(true, func() { r.arguments(args, use{ifExists: true, rootedOnly: true, unread: true}) })
		}
	case name == "pwd":
		output = r.cwd()
	case name == "whoami" || name == "id":
		output = r.lookUp("USER")
	case name == "dirname":
		output = output.each(parent)
	case name == "basename" && len(args) > 0:
		output = value{args[0].with(strings.TrimSuffix(path.Base(args[0].text), joined(args[1:]).text))}
	case name == "realpath" || name == "readlink":
		output = r.resolve(output[0])
	case name == "git" && output[0].text == "rev-parse":
		output = r.above(".git").each(path.Dir)
	default:
		return false
	}
	r.assigned[printed] = output
	return name != "git"
}

func (r *reader) test(args []word) {
	for i := 1; i < len(args); i++ {
		if fileTests[args[i-1].text] {
			r.note(args[i], use{Path: Path{Partial: r.isRoot(args[i])}, unread: true})
		}
	}
}

// nested reads a function's body or a file, with its arguments.
func (r *reader) nested(args []word, read func()) {
	if r.depth >= maxDepth {
		r.unread(r.file)
		return
	}
	before := r.args
	r.depth, r.args = r.depth+1, args
	read()
	r.depth, r.args = r.depth-1, before
}

// script reads words as lines of shell.
func (r *reader) script(words []word) {
	r.nested(r.args, func() { r.reread(joined(words), r.shell) })
}

// reread reads a word as a text of its own.
func (r *reader) reread(w word, read func(text string)) {
	if outer := r.origin; r.afford(len(w.text)) {
		r.origin = &w
		r.perhaps(w.optional, func() { read(w.text) })
		r.origin = outer
	}
}

func (r *reader) changeFolder(command string, args []word) {
	if command == "pushd" {
		r.assigned["pushd"] = r.cwd()
	}
	to := orUnknown(r.lookUp("HOME"))[0]
	if len(args) > 0 {
		to = args[0]
	}
	next := r.lookUp("OLDPWD")
	if to.text != "-" {
		// The shell takes .. off the name that it came by, and not off where a link has led.
		next = nil
		for _, w := range r.cwd().join(value{to}).each(path.Clean) {
			if !strings.HasPrefix(to.text, anything) {
				w.optional = w.optional || r.optional
				r.note(w, use{Path: Path{Entered: true}})
				next = next.or(value{w})
			}
		}
	}
	r.assigned["OLDPWD"], r.assigned["PWD"] = r.cwd(), orUnknown(next)
}

// run reads a program with its arguments. isSure says that the first word is certain to be run.
func (r *reader) run(words []word, isSure bool) {
	if len(words) == 0 {
		return
	}
	name, args := path.Base(words[0].text), words[1:]
	r.noteTie(name, args)
	for _, arg := range args {
		if option, _, _ := strings.Cut(arg.text, "="); strings.HasPrefix(option, "--") {
			r.seen["option "+option] = true
		}
	}
	// A step that loads something shows by itself if its command is missing.
	loads := (condas[name] || name == "spack") && len(args) > 0 && loadVerbs[args[0].text]
	for _, file := range r.program(words[0], isSure && !loads) {
		r.execute(file, args)
	}
	for _, file := range r.implied(name) {
		r.note(file, use{ifExists: true})
	}
	switch {
	case r.manages(name, words):
	case containerTools[name]:
		r.contain(name, args)
	case shells[name]:
		r.startShell(args)
	case interpreter.MatchString(name):
		r.interpret(words[0], args)
	case fileCommands[name] != nil:
		fileCommands[name](r, args)
	default:
		r.launch(launchers[name], args)
		r.readInput(r.settings)
	}
}

// launch reads the arguments of a program, among which another command may begin.
func (r *reader) launch(isLauncher bool, args []word) {
	start, firstBare := len(args), -1
	for i, arg := range args {
		previous := args[max(i-1, 0)].text
		name := path.Base(arg.text)
		if isLauncher && i > 0 && takesName[previous] {
			continue
		}
		if shells[name] || interpreter.MatchString(name) || containerTools[name] || submitters[name] ||
			isLauncher && (launchers[name] || r.isProgram(arg)) {
			start = i
			break
		}
		followsOption := i > 0 && previous[0] == '-' && !strings.ContainsAny(previous, "=0123456789")
		if isLauncher && firstBare < 0 && !followsOption && commandName.MatchString(arg.text) {
			firstBare = i
		}
	}
	if start == len(args) && firstBare >= 0 {
		start = firstBare
	}
	if start == len(args) {
		r.arguments(args, use{})
		return
	}
	r.subshell(func() {
		outer := r.container
		rest := r.launchOptions(args[:start], isLauncher)
		r.arguments(rest, use{})
		r.nested(r.args, func() {
			if r.functions[args[start].text] != nil {
				r.command(args[start:])
			} else {
				r.run(args[start:], isLauncher)
			}
		})
		r.container = outer
	})
}

var commandName = regexp.MustCompile(`^[A-Za-z_./][-+\w./]*$`)

// launchOptions applies the options that set variables or mounts for a command, and returns the others.
func (r *reader) launchOptions(args []word, isLauncher bool) (rest []word) {
	for _, arg := range args {
		switch key, text, _ := strings.Cut(arg.text, "="); {
		case key == "--container-mounts":
			r.container = &container{binds: r.binds(arg.with(text))}
		case isLauncher && shell.IsName(key) && key != arg.text && searchPaths[key]:
			r.extend(key, value{arg.with(text)})
		case isLauncher && shell.IsName(key) && key != arg.text:
			r.set(key, value{arg.with(text)}, true)
		default:
			rest = append(rest, arg)
		}
	}
	return rest
}

func (r *reader) readInput(read func(text string)) {
	input := r.input
	r.input = nil
	for _, w := range input {
		r.reread(w, read)
	}
}

// startShell reads what follows bash: a text, a file, or neither.
func (r *reader) startShell(args []word) {
	for i, arg := range args {
		switch option := arg.text; {
		case option[0] == '-' && !strings.HasPrefix(option, "--") && strings.Contains(option, "c"):
			if rest := args[i+1:]; len(rest) > 0 {
				r.subshell(func() {
					r.args = rest[min(2, len(rest)):]
					r.script(rest[:1])
				})
			}
			return
		case option[0] != '-' && option[0] != '+' && option != "pipefail":
			for _, file := range r.note(arg, use{unread: true, isInput: true}) {
				r.readAs(file, func(text string) { r.runScript(text, args[i+1:]) })
			}
			r.arguments(args[i+1:], use{})
			return
		}
	}
	r.subshell(func() { r.nested(nil, func() { r.readInput(r.shell) }) })
}

// interpret reads what follows python or its like: code, a module or a file, and then arguments.
func (r *reader) interpret(program word, args []word) {
	isPython := strings.Contains(path.Base(program.text), "py")
	if isPython {
		r.startPython(program)
	}
	for i, arg := range args {
		rest := args[i+1:]
		switch {
		case len(rest) > 0 && slices.Contains([]string{"-c", "-e", "-r", "-batch", "--eval"}, arg.text):
			r.reread(rest[0], r.code)
			r.arguments(rest[1:], use{})
			return
		case len(rest) > 0 && isPython && arg.text == "-m":
			r.runModule(rest[0].text)
			// Modules such as pip and venv are commands too.
			r.nested(r.args, func() { r.run(rest, false) })
			return
		case arg.text[0] != '-' && (path.Ext(arg.text) != "" || strings.Contains(arg.text, "/")):
			r.arguments(args[:i], use{})
			for _, file := range r.note(arg, use{unread: true, isInput: true}) {
				r.readAs(file, r.mainCode)
			}
			r.launch(false, rest)
			return
		}
	}
	r.arguments(args, use{})
	r.readInput(r.code)
}

// noteTie asks about a program what is asked of the script's own lines.
func (r *reader) noteTie(name string, args []word) {
	switch {
	case r.Tie != "" || r.onPeer:
	case name == "sbatch":
		r.Submits = cmp.Or(r.Submits, r.inFile("the script calls sbatch"))
	case submitters[name]:
		r.tie("the script calls " + name + ", and jobs submitted from a peer would stay there with their files")
	default:
		line := name + " " + strings.Join(textsOf(args), " ") + "\n"
		if r.afford(len(line)) {
			r.tie(engine.Recognise(job.Job{Script: []byte(line)}).StaysHome)
		}
		if r.Submits == "" && strings.Contains(line, "sbatch") {
			r.Submits = r.inFile(engine.Submits(job.Job{Dir: r.Job.Dir, Script: []byte(line)}))
		}
	}
}

func (r *reader) tie(why string) { r.Tie = r.inFile(why) }

func (r *reader) inFile(what string) string { return inFile(r.Job, r.file, what) }

// inFile says where a finding is, unless there is none or it is in the job's script.
func inFile(j job.Job, file, what string) string {
	if what == "" || file == "" {
		return what
	}
	return "in " + strings.TrimPrefix(file, j.Dir+"/") + ", " + what
}
