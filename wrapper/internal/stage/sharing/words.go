package sharing

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// fields expands a command's words. An unquoted variable is split, since it may hold a command with its arguments.
func (r *reader) fields(words []*syntax.Word) (fields []string) {
	for _, word := range words {
		part := word.Parts[0]
		quotes, quoted := part.(*syntax.DblQuoted)
		if quoted && len(quotes.Parts) == 1 {
			part = quotes.Parts[0]
		}
		switch p, isVariable := part.(*syntax.ParamExp); {
		case !r.afford(len(fields) + len(r.args)):
		case !isVariable || len(word.Parts) > 1 || p.Param == nil:
			fields = append(fields, r.expand(word))
		case p.Param.Value == "@" || p.Param.Value == "*":
			fields = append(fields, r.args[1:]...)
		case quoted && p.Index == nil:
			fields = append(fields, r.expand(word))
		default:
			fields = append(fields, strings.Fields(r.expand(word))...)
		}
	}
	return fields
}

func (r *reader) expand(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	value := r.expandParts(word.Parts)
	if _, bare := word.Parts[0].(*syntax.Lit); bare && strings.HasPrefix(value+"/", "~/") {
		value = r.variable("HOME") + value[1:]
	}
	return value
}

func (r *reader) expandParts(parts []syntax.WordPart) string {
	var value strings.Builder
	for _, part := range parts {
		text := unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text = strings.NewReplacer(`\"`, `"`, `\$`, "$", `\ `, " ").Replace(part.Value)
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = r.expandParts(part.Parts)
		case *syntax.ParamExp:
			text = r.parameter(part)
		case *syntax.CmdSubst:
			text = r.substitute(part.Stmts)
		case *syntax.ProcSubst:
			r.substitute(part.Stmts)
		case *syntax.ArithmExp:
			r.wordsIn(part)
		}
		if r.afford(len(text)) {
			value.WriteString(text)
		}
	}
	return value.String()
}

// wordsIn follows the commands in an expression.
func (r *reader) wordsIn(node syntax.Node) (values []string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if isWord {
			values = append(values, r.expand(word))
		}
		return !isWord
	})
	return values
}

// substitute returns what the commands print.
func (r *reader) substitute(statements []*syntax.Stmt) string {
	r.lastCommand = nil
	r.subshell(func() { r.statements(statements, unheeded) })
	switch words := slices.Concat(r.lastCommand, []string{"", ""}); words[0] {
	case "mktemp", "uuidgen":
		return private
	case "pwd":
		return r.cwd
	case "dirname":
		if isKnown(words[1]) {
			return path.Dir(words[1])
		}
		return "."
	case "realpath", "readlink":
		return r.absolute(words[len(words)-3])
	}
	return unknown
}

func (r *reader) parameter(p *syntax.ParamExp) string {
	if p.Param == nil || p.Excl || p.Length || p.Slice != nil || p.Repl != nil {
		return unknown
	}
	value := r.variable(p.Param.Value)
	if p.Exp == nil {
		return value
	}
	switch p.Exp.Op { //nolint:exhaustive // the others compute a new text
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		given, _ := r.lookUp(p.Param.Value)
		return cmp.Or(given, r.expand(p.Exp.Word))
	}
	return unknown
}

func (r *reader) variable(name string) string {
	if value, set := r.lookUp(name); set {
		return value
	}
	return unknown
}

func (r *reader) lookUp(name string) (value string, set bool) {
	if name == "PWD" {
		return r.cwd, true
	}
	if name == "BASH_SOURCE" {
		name = "0"
	}
	if n, err := strconv.ParseUint(name, 10, 16); err == nil && int(n) < len(r.args) {
		return r.args[n], true
	}
	if value, is := runTime(name); is {
		return value, true
	}
	value, set = r.variables[name]
	return value, set
}

func (r *reader) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name == nil || a.Naked {
			continue
		}
		value := r.expand(a.Value)
		if a.Array != nil {
			value = strings.Join(r.wordsIn(a.Array), " ")
		}
		if a.Append {
			value = r.variables[a.Name.Value] + " " + value
		}
		r.variables[a.Name.Value] = bounded(value)
		r.findURLs(value, false)
	}
}
