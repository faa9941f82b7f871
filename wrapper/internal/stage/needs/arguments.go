package needs

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"unicode"
)

var (
	// keyed matches what comes before the value in --data=/d, +trainer.out=/d, -I/d and @/d.
	keyed = regexp.MustCompile(`^([-+\w.]+=|@)|^(-[A-Za-z])(/|\.\./)`)
	// writing and reading hold the words of an option or key that say what is done with its value.
	writing = setOf(`o out output outputs outdir outfile outpath outputdir odir save savedir log logs logdir
		logfile logging dest destination dst write dump tmp tmpdir`)
	reading = setOf(`i in input inputs indir infile data dataset datadir resume restart restore load from src source
		init pretrained read`)
)

// useOfKey says what a name such as --output-dir, saveDir or INPUT suggests. Its first telling word decides.
func useOfKey(key string) (u use) {
	start := 0
	for i := 1; i <= len(key) && !u.Target && !u.isInput; i++ {
		if i == len(key) || !unicode.IsLetter(rune(key[i])) || unicode.IsUpper(rune(key[i])) && key[i-1] >= 'a' {
			part := strings.ToLower(strings.TrimFunc(key[start:i], func(c rune) bool { return !unicode.IsLetter(c) }))
			u.Target, u.isInput, start = writing[part], reading[part], i
		}
	}
	return u
}

// keyedBy adds what a key suggests, if it suggests anything.
func (u use) keyedBy(key string) use {
	if hint := useOfKey(key); hint.Target || hint.isInput {
		u.Target, u.isInput = hint.Target, hint.isInput
	}
	return u
}

// arguments notes a command's words, each under the option before it.
func (r *reader) arguments(args []word, u use) {
	for i, arg := range args {
		previous := args[max(i-1, 0)].text
		switch {
		case i > 0 && (previous == "-m" || previous == "--module") && r.runModule(arg.text):
		case i > 0 && strings.HasPrefix(previous, "-") && !strings.Contains(previous, "="):
			r.argument(arg, u.keyedBy(previous))
		default:
			r.argument(arg, u)
		}
	}
}

// argument notes a word: a path, a key with one, a list of them, or a text that holds some.
func (r *reader) argument(w word, u use) {
	if strings.Contains(w.text, gap) {
		r.arguments(split(w), u)
		return
	}
	for range 2 {
		if match := keyed.FindStringSubmatch(w.text); match != nil {
			key := cmp.Or(match[1], match[2])
			w.text, u = r.withoutTilde(w.text[len(key):]), u.keyedBy(key)
		}
	}
	w.text = strings.TrimPrefix(w.text, "file://")
	switch {
	case w.text == "" || w.text[0] == '-' || strings.Contains(w.text, "://"):
	case !strings.ContainsAny(w.text, " \t\n:,") || braces.MatchString(w.text) && !strings.Contains(w.text, " "),
		r.exists(w):
		for _, file := range r.note(w, u) {
			r.noteBeside(w, file, u)
		}
	case strings.ContainsAny(w.text, " \t\n"):
		if full := r.resolve(w); u.Target && len(full) > 0 && r.stat(path.Dir(full[0].text)) != nil {
			r.note(w, u)
		} else {
			r.perhaps(u.Optional, func() { r.reread(w, r.settings) })
		}
	default:
		for item := range strings.SplitSeq(w.text, ",") {
			// In host:/path the path is another machine's.
			if host, _, found := strings.Cut(item, ":"); found && host != "" && !strings.Contains(host, "/") &&
				!r.exists(w.with(host)) && host != anything {
				continue
			}
			for text := range strings.SplitSeq(item, ":") {
				if text = r.withoutTilde(strings.Trim(text, `[]"'`)); text != "" && text[0] != '-' {
					r.note(w.with(text), u)
				}
			}
		}
	}
}

var braces = regexp.MustCompile(`\{[^{}]*,[^{}]*\}`)

// noteBeside notes the files that programs find by adding to a name, such as the index x.bam.bai of x.bam.
func (r *reader) noteBeside(w word, file string, u use) {
	if info := r.stat(file); info != nil && !info.IsDir() && !u.Target && !u.unread && !isCode(file) {
		u.unread = true
		for _, name := range r.extensionsOf(file) {
			r.note(w.with(name), u)
		}
	}
}

// fileCommands holds the programs whose operands have a known use.
var fileCommands = map[string]func(*reader, []word){}

func init() {
	each := func(u use) func(*reader, []word) {
		return func(r *reader, args []word) {
			for _, arg := range operands(args) {
				r.note(arg, u)
			}
		}
	}
	for names, read := range map[string]func(*reader, []word){
		"mkdir touch tee":                     each(use{Path: Path{Target: true}, unread: true}),
		"rm rmdir":                            each(use{Path: Path{Target: true}, unread: true, ifExists: true}),
		"cp mv rsync scp ln install":          (*reader).copy,
		"ls du tree":                          (*reader).show,
		"tar zip git":                         func(r *reader, args []word) { r.arguments(args, use{notRun: true}) },
		"mktemp":                              (*reader).makeTemporary,
		"df quota ssh man tr date scontrol":   func(*reader, []word) {},
		"chmod chgrp wc md5sum sha256sum":     each(use{unread: true}),
		"cat head tail grep diff sed cut awk": (*reader).filter,
	} {
		for name := range strings.FieldsSeq(names) {
			fileCommands[name] = read
		}
	}
}

// filter reads a command that runs none of its files.
func (r *reader) filter(args []word) {
	for _, arg := range operands(args) {
		r.note(arg, use{notRun: true, ifExists: !isRooted(arg.text)})
	}
	r.perhaps(!r.captured, func() { r.readInput(r.settings) })
}

// show reads a command whose output is only for the log, unless the script takes it.
func (r *reader) show(args []word) {
	r.arguments(operands(args), use{Path: Path{Optional: !r.captured}, unread: true})
}

func (r *reader) makeTemporary(args []word) {
	for i, arg := range args {
		_, text, _ := strings.Cut(arg.text, "=")
		switch text = cmp.Or(text, arg.text); {
		case text[0] == '-' || r.assigned[printed] != nil:
			continue
		case i > 0 && args[i-1].text == "-p" || text != arg.text:
			text += "/"
		}
		r.assigned[printed] = value{arg.with(strings.TrimRight(text, "X") + fresh)}
		r.note(r.assigned[printed][0], use{})
	}
}

// copy reads a command whose last operand is written, or is a folder that the others are put in.
func (r *reader) copy(args []word) {
	for i := 1; i < len(args); i++ {
		if option := args[i-1].text; option == "-t" && r.exists(args[i]) {
			args = append(append(args[:i-1:i-1], args[i+1:]...), args[i])
			break
		}
	}
	names := operands(args)
	if len(names) < 2 {
		r.arguments(args, use{notRun: true})
		return
	}
	to, written := names[len(names)-1], use{Path: Path{Target: true}, unread: true}
	full := r.resolve(to)
	isFolder := len(full) > 0 && r.isFolder(full[0].text)
	for _, from := range names[:len(names)-1] {
		r.argument(from, use{notRun: true, isInput: true})
		base := path.Base(from.text)
		if isFolder && from.isKnown() && base[0] != '.' && !strings.ContainsAny(base, "*?[{:") &&
			!strings.HasSuffix(from.text, "/") {
			r.note(to.with(to.text+"/"+base), written)
		} else {
			r.argument(to, written)
		}
	}
}
