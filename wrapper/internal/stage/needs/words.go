package needs

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/wrapper/internal/stage/placement"
)

// A value is what a word comes to, at home and on the cluster.
type value struct {
	placement.Prefix
	// partial says that only the start is known.
	partial bool
	// unset names a variable in it that only home has.
	unset string
}

var unknown = value{partial: true}

// runTimeVariable matches what differs inside a job from what it was at submission.
var runTimeVariable = regexp.MustCompile(`^(SLURM|JOBRACE|BASH|CUDA_VISIBLE|XDG_RUNTIME)|` +
	`^(TMP|TEMP|TMPDIR|HOSTNAME|RANDOM|OLDPWD|_)$`)

func (v value) plus(more value) value {
	if v.partial {
		return v
	}
	if max(len(v.Home)+len(more.Home), len(v.There)+len(more.There)) > maxValue {
		return unknown
	}
	v.Home, v.There, v.partial = v.Home+more.Home, v.There+more.There, more.partial
	if v.unset == "" {
		v.unset = more.unset
	}
	return v
}

func (r *reader) literal(text string) value { return r.literalAfter(value{}, text) }

// literalAfter rewrites text as the script is rewritten: not where it continues a path.
func (r *reader) literalAfter(before value, text string) value {
	there := text
	return value{Prefix: placement.Prefix{Home: text, There: there}}
}

func (r *reader) expand(word *syntax.Word) value {
	if word == nil {
		return value{}
	}
	return r.expandParts(value{}, word.Parts, false)
}

func (r *reader) expandParts(v value, parts []syntax.WordPart, quoted bool) value {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if !quoted && v == (value{}) && (text == "~" || strings.HasPrefix(text, "~/")) {
				v, text = r.variable("HOME"), text[1:]
			}
			text, cut := unescape(text, quoted)
			v = v.plus(r.literalAfter(v, text)).plus(value{partial: cut})
		case *syntax.SglQuoted:
			v = v.plus(r.literalAfter(v, part.Value))
		case *syntax.DblQuoted:
			v = r.expandParts(v, part.Parts, true)
		case *syntax.ParamExp:
			v = v.plus(r.parameter(part))
		case *syntax.CmdSubst:
			r.subshell(part.Stmts)
			if len(part.Stmts) == 1 && source(part.Stmts[0]) == "pwd" {
				v = v.plus(r.cwd)
			} else {
				v = v.plus(unknown)
			}
		default:
			v = v.plus(unknown)
		}
	}
	return v
}

// unescape removes backslashes, and stops where a pattern begins.
func unescape(text string, quoted bool) (plain string, cut bool) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
		case !quoted && strings.IndexByte("*?[{", text[i]) >= 0:
			return out.String(), true
		}
		out.WriteByte(text[i])
	}
	return out.String(), false
}

func (r *reader) parameter(p *syntax.ParamExp) value {
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return unknown
	}
	name := p.Param.Value
	v := r.variable(name)
	if p.Exp == nil {
		return v
	}
	switch p.Exp.Op { //nolint:exhaustive // the others compute a new text
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return v
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		_, assigned := r.assigned[name]
		if assigned || runTimeVariable.MatchString(name) || v.Home != "" && v.There != "" {
			return v
		}
		fallback := r.expand(p.Exp.Word)
		if v.Home != "" {
			fallback.Home = v.Home
		}
		if r.peer[name] != "" {
			fallback.There = r.peer[name]
		}
		return fallback
	}
	return unknown
}

func (r *reader) variable(name string) value {
	if v, assigned := r.assigned[name]; assigned {
		return v
	}
	home, there := r.home[name], r.peer[name]
	switch {
	case name == "PWD":
		return r.cwd
	case home == "" || runTimeVariable.MatchString(name):
		return unknown
	case there != "":
		return value{Prefix: placement.Prefix{Home: home, There: there}}
	case r.opaque || r.loaded && r.login[name] == "":
		// What the script has loaded may set it.
		return unknown
	}
	return value{Prefix: placement.Prefix{Home: home}, unset: name}
}

func source(node syntax.Node) string {
	var out strings.Builder
	_ = syntax.NewPrinter().Print(&out, node)
	return out.String()
}
