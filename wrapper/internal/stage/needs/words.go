package needs

import (
	"os/user"
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	toGaps   = strings.NewReplacer(" ", gap, "\t", gap, "\n", gap).Replace
	toSpaces = strings.NewReplacer(gap, " ").Replace
)

// literal returns text that follows before in the file being read, and remembers if it begins an absolute path.
func (r *reader) literal(before, text string) value {
	const leads = " \t\n=:,\"'"
	if o := r.origin; o != nil && strings.Contains(text, "/") {
		// The shell has already filled in variables, so the text does not show what was written.
		w := word{text: text, in: o.in, spelt: o.spelt}
		if o.unset != "" && strings.Contains(text, r.home[o.unset]) {
			w.unset = o.unset
		}
		return value{w}
	}
	for i := range len(text) {
		if text[i] != '/' {
			continue
		}
		previous := before[max(len(before)-1, 0):]
		if i > 0 {
			previous = text[i-1 : i]
		}
		if strings.Contains(leads, previous) || i == 2 && text[0] == '-' {
			return value{{text: text, in: r.file, spelt: true}}
		}
	}
	return plain(text)
}

// expand returns a word that is not split, as in an assignment.
func (r *reader) expand(w *syntax.Word) value {
	if w == nil {
		return plain("")
	}
	return r.expandParts(plain(""), w.Parts, false).each(toSpaces)
}

// fields returns the words that one of a command may come to, with gaps between them.
func (r *reader) fields(w *syntax.Word) value { return r.expandParts(plain(""), w.Parts, false) }

func split(w word) (words []word) {
	for text := range strings.SplitSeq(w.text, gap) {
		if text != "" {
			words = append(words, w.with(text))
		}
	}
	return words
}

func (r *reader) expandParts(v value, parts []syntax.WordPart, quoted bool) value {
	for _, part := range parts {
		more := unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text := unescape(part.Value, quoted)
			more = r.literal(v[0].text, text)
		case *syntax.SglQuoted:
			more = r.literal(v[0].text, part.Value)
		case *syntax.DblQuoted:
			v = r.expandParts(v, part.Parts, true)
			continue
		case *syntax.ParamExp:
			more = orUnknown(r.parameter(part))
		case *syntax.CmdSubst:
			more = r.substitute(part.Stmts)
		case *syntax.ProcSubst:
			r.substitute(part.Stmts)
		}
		switch part.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst:
			if !quoted {
				more = more.each(toGaps)
			}
		}
		if v = v.plus(more); !r.afford(len(v) * (len(v[0].text)/8 + len(v))) {
			return unknown
		}
	}
	if !quoted {
		v = v.each(r.withoutTilde)
	}
	return v
}

// withoutTilde expands ~ and ~user. Programs do so too, where the shell has not.
func (r *reader) withoutTilde(text string) string {
	if !strings.HasPrefix(text, "~") {
		return text
	}
	name, _, _ := strings.Cut(text[1:], "/")
	home := orUnknown(r.lookUp("HOME"))[0].text
	if name != "" && name != r.home["USER"] {
		if !r.afford(lookupEffort) {
			return text
		}
		other, err := user.Lookup(name)
		if err != nil {
			return text
		}
		home = other.HomeDir
	}
	return home + text[1+len(name):]
}

func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// printed is the variable that holds what the last command wrote, if that is known.
const printed = ">"

// substitute reads the commands of $(...), and returns what they print.
func (r *reader) substitute(statements []*syntax.Stmt) (output value) {
	outer := r.place
	r.captured, r.inMessage = true, false
	r.subshell(func() {
		delete(r.assigned, printed)
		r.statements(statements)
		output = r.assigned[printed]
	})
	r.place = outer
	return orUnknown(output)
}

func (r *reader) parameter(p *syntax.ParamExp) value {
	if p.Param == nil || p.Excl || p.Length {
		return unknown
	}
	name := p.Param.Value
	if p.Exp != nil {
		switch p.Exp.Op { //nolint:exhaustive // the others follow
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
			return r.variableOr(name, r.expand(p.Exp.Word))
		case syntax.AssignUnset, syntax.AssignUnsetOrNull:
			r.set(name, r.variableOr(name, r.expand(p.Exp.Word)), false)
			return r.assigned[name]
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			if r.lookUp(name) == nil {
				return plain("")
			}
			return r.expand(p.Exp.Word)
		}
	}
	v := r.variable(name)
	if p.Index != nil {
		v = r.element(v, p.Index)
	}
	switch {
	case p.Slice != nil && (name == "@" || p.Index != nil):
	case p.Slice != nil:
		return unknown
	case p.Repl != nil:
		old, by, count := r.expand(p.Repl.Orig)[0].text, r.expand(p.Repl.With)[0].text, 1
		if p.Repl.All {
			count = maxChoices
		}
		return v.each(func(text string) string { return strings.Replace(text, old, by, count) }).plus(plain(""))
	case p.Exp != nil && p.Exp.Op != syntax.ErrorUnset && p.Exp.Op != syntax.ErrorUnsetOrNull:
		pattern := r.expand(p.Exp.Word)[0].text
		return v.each(func(text string) string { return r.trim(text, p.Exp.Op.String(), pattern) })
	}
	return v
}

// element returns an array's element, or each if the index is computed.
func (r *reader) element(array value, index syntax.ArithmExpr) (v value) {
	var given string
	if w, isWord := index.(*syntax.Word); isWord {
		given = w.Lit()
	}
	if given == "@" || given == "*" {
		return array
	}
	for _, w := range array {
		elements := split(w)
		if n, err := strconv.Atoi(given); err == nil && n >= 0 && n < len(elements) {
			elements = elements[n : n+1]
		}
		v = v.or(value(elements).bounded())
	}
	return v
}

// trim does what the operators #, ##, % and %% do.
func (r *reader) trim(text, operator, pattern string) string {
	if strings.Trim(operator, "#%") != "" || strings.ContainsAny(pattern, markers) ||
		!r.afford(len(text)*len(text)/16*(1+len(pattern)/16)) {
		return anything
	}
	// To path.Match a slash is special.
	flat := strings.NewReplacer("/", "\x00").Replace
	subject, pattern := flat(text), flat(pattern)
	for n := range len(text) + 1 {
		if len(operator) == 2 {
			n = len(text) - n
		}
		cut, rest := subject[:n], text[n:]
		if operator[0] == '%' {
			cut, rest = subject[len(text)-n:], text[:len(text)-n]
		}
		if matched, _ := path.Match(pattern, cut); matched {
			return rest
		}
	}
	return text
}

func source(node syntax.Node) string {
	var out strings.Builder
	_ = syntax.NewPrinter().Print(&out, node)
	return out.String()
}
