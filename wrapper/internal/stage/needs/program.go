package needs

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These hold the last names of the calls by which Python, R, Julia and MATLAB build and use paths.
var (
	joins        = setOf("join joinpath Path PurePath PosixPath path fullfile here")
	concatenates = setOf("paste0 string strcat")
	formats      = setOf("format sprintf")
	keepsPath    = setOf(`str fspath expanduser expandvars abspath realpath normpath resolve absolute as_posix
		normalizePath expand glue to_absolute_path`)
	getsVariable = setOf("getenv environ ENV")
	getsHome     = setOf("home homedir")
	getsFolder   = setOf("getcwd cwd getwd pwd get_original_cwd")
	enters       = setOf("chdir setwd cd addpath addsitedir libPaths")
	opens        = setOf("open File Dataset")
	writeMode    = regexp.MustCompile(`^[wax][bt+]*$`)
	writingCall  = regexp.MustCompile(`(^|\.)(gg|im)?(save|write|dump|mkdir|makedirs|to_)\w*$|` +
		`^write\.|Writer$|^dir\.create$`)
	// takesText holds the calls whose strings are shown or compared.
	takesText = setOf(`print println printf cat message warning warn stop info debug error exception critical exit disp
		replace startswith endswith split rsplit strip rstrip lstrip sub gsub grepl match search compile route`)
)

// A programReader finds the paths in a program of any language that has strings, calls and assignments.
// It follows no logic: a name has the last value that the text above gave it.
type programReader struct {
	*reader
	scanner
	names map[string]value
	bases []string
	open  int
}

// An item is an argument, an element or a statement. key is what comes before its = or colon.
type item struct {
	key string
	value
	// from holds the names whose value it has.
	from []string
}

func (r *reader) code(text string) {
	if r.onPeer {
		return
	}
	p := programReader{reader: r, scanner: scanner{rest: text}, names: map[string]value{}, bases: r.bases()}
	if r.file != "" {
		p.names["__file__"], p.names["__FILE__"] = plain(r.file), plain(r.file)
		p.names["__DIR__"] = plain(path.Dir(r.file))
	}
	p.next()
	// The folder that a program changes to is not its caller's.
	cwd := r.cwd()
	p.items(endOfText)
	r.assigned["PWD"] = cwd
}

// items reads up to a closing bracket. It returns the items in round or square ones, and notes those in others.
func (p *programReader) items(closer byte) (items []item) {
	if p.open++; p.open > maxOpen {
		p.unread(p.file)
		p.rest, p.kind = "", endOfText
	}
	isBlock := closer == endOfText || closer == '}'
	var it item
	var last string
	isEmpty, isAssignment := true, false
	for {
		switch kind := p.kind; {
		case kind == endOfText || kind == closer || kind == ',' || isBlock && (kind == '\n' || kind == ';'):
			switch {
			case isAssignment:
				p.assignName(it)
			case isBlock:
				p.consume(it, use{})
			case !isEmpty:
				items = append(items, it)
			}
			it, last, isEmpty, isAssignment = item{}, "", true, false
			if p.next(); kind == endOfText || kind == closer {
				p.open--
				return items
			}
		case kind == nameToken && isEmpty && isBlock && (p.token == "import" || p.token == "from"):
			keyword := p.token
			p.importLine(keyword, p.restOfStatement())
		case kind == '=' || kind == ':':
			if it.key == "" || kind == '=' && isAssignment {
				it.key = last
			}
			if kind == ':' && it.value != nil && strings.Contains(it.value[0].text, "/") {
				p.consume(item{value: it.value}, use{})
			}
			it.value, it.from, isAssignment = nil, nil, isBlock && kind == '='
			p.next()
		case kind == nameToken || kind == stringToken || kind == '(' || kind == '[' || kind == '{':
			var more item
			more, last = p.expression()
			it.value, it.from, isEmpty = it.or(more.value), append(it.from, more.from...), false
		default:
			p.next()
		}
	}
}

// expression reads terms that are joined as paths or as texts. It also returns the name, if it is only that.
func (p *programReader) expression() (it item, name string) {
	it, name = p.term()
	for p.kind == '/' || p.kind == '+' || p.kind == '*' || p.kind == '%' {
		operator := p.kind
		p.next()
		more, _ := p.term()
		switch name = ""; {
		case it.value == nil && more.value == nil:
		case operator == '/':
			it = item{value: p.built(it).join(p.built(more))}
		case operator == '%':
			it = item{value: fill(p.built(it), []value{p.built(more)})}
		default:
			it = item{value: p.built(it).plus(p.built(more))}
		}
	}
	return it, name
}

// built returns a value that a longer one is built from, so that it is not needed whole.
func (p *programReader) built(it item) value {
	for _, name := range it.from {
		delete(p.waiting, p.file+" "+name)
	}
	if !p.afford(len(it.value) * maxChoices) {
		return unknown
	}
	return orUnknown(it.value)
}

// fill puts arguments in the open places of a format.
func fill(format value, args []value) (filled value) {
	for _, w := range format {
		v := value{w.with("")}
		for i, part := range strings.SplitN(placeholder.ReplaceAllString(w.text, anything), anything, len(args)+1) {
			if i > 0 {
				v = v.plus(args[i-1])
			}
			v = v.plus(plain(part))
		}
		filled = filled.or(v)
	}
	return filled
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}|%[\d.]*[sdif]`)

func (p *programReader) lookUpName(name string) item {
	v, isSet := p.names[name]
	if last := name[strings.LastIndexByte(name, '.')+1:]; !isSet {
		v = p.constants[last]
	}
	if v == nil {
		return item{}
	}
	return item{value: v, from: []string{name}}
}

// term reads a string, a name or brackets, with the attributes, calls and indexes that follow.
func (p *programReader) term() (it item, name string) {
	kind, token := p.kind, p.token
	switch kind {
	case stringToken:
		it.value, name = p.stringValue(), token
		p.next()
	case nameToken:
		it, name = p.lookUpName(token), token
		p.next()
	case '(', '[', '{':
		p.next()
		items := p.items(closerOf(kind))
		if kind == '(' && len(items) == 1 {
			it = items[0]
		} else {
			p.consumeAll(items, use{})
		}
	default:
		return item{}, ""
	}
	// owner is what the last attribute belongs to.
	var owner item
	for attribute := name; ; {
		switch p.kind {
		case '.':
			if p.next(); p.kind != nameToken {
				return it, name
			}
			owner, attribute, name = it, p.token, name[max(len(name)-maxName, 0):]+"."+p.token
			if it = p.lookUpName(name); attribute == "parent" && owner.value != nil {
				it = item{value: p.built(owner).each(parent)}
			}
			p.next()
		case '(':
			p.next()
			it = p.callOf(name, attribute, owner, p.items(')'))
			owner, attribute = item{}, ""
		case '[':
			p.next()
			index := p.token
			items := p.items(']')
			switch n, err := strconv.Atoi(index); {
			case getsVariable[attribute]:
				it = p.callOf(name, attribute, item{}, items)
			case attribute == "parents" && err == nil && owner.value != nil:
				it = item{value: p.built(owner).join(plain(strings.Repeat("../", min(n, maxDepth)+1))).each(path.Clean)}
			default:
				it, name = item{}, index
			}
			owner, attribute = item{}, ""
		default:
			return it, name
		}
	}
}

func closerOf(opener byte) byte { return ")]}"[strings.IndexByte("([{", opener)] }

// stringValue fills in the fields and variables of the present string.
func (p *programReader) stringValue() value {
	text := p.token
	switch {
	case len(text) > maxValue || text == "":
		return nil
	case !strings.ContainsAny(text, "{$~"):
		return p.literal("", text)
	}
	v := plain("")
	for text != "" {
		before, field, after := cutField(text)
		more := p.interpolate(before, func(name string) value { return p.lookUpName(name).value })
		if v[0].text != "" {
			for i := range more {
				more[i].spelt = more[i].spelt && !strings.HasPrefix(before, "/")
			}
		}
		if v = v.plus(more); before != text {
			inner := *p
			inner.scanner = scanner{rest: field}
			inner.next()
			it, _ := inner.expression()
			v = v.plus(p.built(it))
		}
		text = after
	}
	return v
}

// callOf returns what a call comes to if it builds a path, and otherwise notes its arguments.
func (p *programReader) callOf(name, function string, owner item, args []item) item {
	var first item
	if len(args) > 0 {
		first = args[0]
	}
	all := args
	if owner.value != nil {
		all = append([]item{owner}, args...)
	}
	isBuilt := slices.ContainsFunc(all, func(it item) bool { return it.value != nil })
	switch {
	case getsHome[function] && len(args) == 0:
		return item{value: p.lookUp("HOME")}
	case getsFolder[function] && len(args) == 0:
		return item{value: p.cwd()}
	case !isBuilt:
		return item{}
	case getsVariable[function] || strings.Contains(name, "environ.") && len(all) == len(args):
		if first.value == nil || searchPaths[first.value[0].text] {
			return item{}
		}
		if len(args) > 1 {
			return item{value: p.variableOr(first.value[0].text, args[1].value)}
		}
		return item{value: p.variable(first.value[0].text)}
	case function == "join" && owner.value != nil:
		// This joins a list with a separator.
		return item{}
	case keepsPath[function] || joins[function] && len(all) == 1:
		return all[0]
	case function == "dirname":
		return item{value: p.built(all[0]).each(parent)}
	case formats[function]:
		var values []value
		for _, it := range all[1:] {
			values = append(values, p.built(it))
		}
		return item{value: fill(p.built(all[0]), values)}
	case joins[function] || concatenates[function] || owner.value != nil && (function == "glob" || function == "rglob"):
		v := p.built(all[0])
		for _, it := range all[1:] {
			switch {
			case function == "rglob":
			case concatenates[function]:
				v = v.plus(p.built(it))
			default:
				v = v.join(p.built(it))
			}
		}
		return item{value: v}
	case function == "import_module" && first.value != nil:
		p.importModule(first.value[0].text, false)
	case !slices.ContainsFunc(all, p.mayBePath):
	case !takesText[function] && !strings.HasSuffix(function, "Error") && !strings.HasSuffix(function, "Exception"):
		p.consumeAll(all, p.useOfCall(name, function, all))
	}
	return item{}
}

// mayBePath spares most of a program's strings a closer look.
func (p *programReader) mayBePath(it item) bool {
	return slices.ContainsFunc(it.value, func(w word) bool {
		return strings.ContainsAny(w.text, "./") ||
			slices.ContainsFunc(p.bases, func(base string) bool { return p.mayHold(base, w.text) })
	})
}

func (p *programReader) useOfCall(name, function string, args []item) use {
	first := args[0]
	opensToWrite := func(it item) bool { return it.value != nil && writeMode.MatchString(it.value[0].text) }
	u := use{isInput: useOfKey(function).isInput}
	if writingCall.MatchString(name) || opens[function] && slices.ContainsFunc(args[1:], opensToWrite) {
		u = use{Path: Path{Target: true}}
	}
	u.Entered = enters[function] || strings.HasPrefix(name, "sys.path.")
	if first.value != nil && strings.HasPrefix(first.value[0].text, "--") {
		// This declares an option, whose default does not count if the job gives it.
		u = useOfKey(first.value[0].text)
		u.Optional = p.seen["option "+first.value[0].text]
	}
	if function == "chdir" || function == "setwd" {
		p.changeFolder("cd", orUnknown(first.value))
		p.bases = p.reader.bases()
		return use{rootedOnly: true, ifExists: true, Path: Path{Optional: true}, unread: true}
	}
	return u
}

func (p *programReader) consumeAll(items []item, u use) {
	for _, it := range items {
		p.consume(it, u)
	}
}

// consume notes a value that the program makes use of.
func (p *programReader) consume(it item, u use) {
	if !p.mayBePath(it) || notes[it.key] {
		return
	}
	if it.key != "default" {
		u = u.keyedBy(it.key)
	}
	for _, w := range it.value {
		switch {
		case u.Entered:
			for _, folder := range p.note(w, use{Path: u.Path, ifExists: true}) {
				p.imports = appendNew(p.imports, folder)
			}
		case strings.ContainsAny(w.text, " \n:,"):
			p.perhaps(u.Optional, func() { p.reread(w, p.settings) })
		default:
			p.noteText(w, u)
		}
	}
}

// assignName keeps a value for what follows. It is noted at the end, unless longer paths have been built from it.
func (p *programReader) assignName(it item) {
	if it.value == nil || it.key == "" || notes[it.key] || it.key == "__doc__" {
		delete(p.names, it.key)
		return
	}
	if p.names[it.key] = it.value; it.key == strings.ToUpper(it.key) {
		p.constants[it.key] = it.value
	}
	if p.mayBePath(it) && p.afford(len(it.value)) {
		p.unlessUsed(p.file+" "+it.key, func() { p.consume(it, use{}) })
	}
}
