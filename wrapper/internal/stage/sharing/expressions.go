package sharing

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A call is one in a program: receiver.name(arguments).
type call struct {
	receiver, name string
	arguments      []string
}

var (
	// placeholder is a field of a format.
	placeholder = regexp.MustCompile(`\$?\{[^{}]*\}|%\d*[sd]`)
	keyword     = regexp.MustCompile(`^\s*\w+\s*=`)
	// notAFile is an argument of a method, whose file is what it is called on.
	notAFile = regexp.MustCompile(`^\s*(?:(?:mode|exist_ok|parents)\s*=|["'][rwax][bt+]*["']\s*$|$)`)
	receiver = regexp.MustCompile(`(?:[\w.]*\([^()]*\)|[\w.]+)\.$`)
	// token is a variable of the environment, an argument of the program, a string, or a name that may be called.
	token = regexp.MustCompile(`[\w.$]*(?:environ(?:\.get)?|getenv|ENV)[\[({]\s*["'](\w+)["']` +
		`(?:\s*,\s*["']([^"']*)["'])?|` +
		`[\w.]*(?:argv|ARGS)\[(\d+)\]|[frb]?(?:"([^"\n]*)"|'([^'\n]*)')|([A-Za-z_][\w.]*)(\s*[(=])?`)
	ownName = regexp.MustCompile(`(?i)tempfile|tempdir|tempname|mk[ds]?temp|Temporary(Directory|File)|getpid|uuid`)
	formats = regexp.MustCompile(`\.format\(|["'] *% *[\w(]`)
	joins   = regexp.MustCompile(`join(path)?\(|file\.path\(|Path\(|[\w)"'] */ *[\w"']`)
)

// calls returns those on a line that a pattern matches up to their bracket.
func (p *program) calls(pattern *regexp.Regexp, line int) (calls []call) {
	const mostLines = 10
	text := p.lines[line]
	for _, at := range pattern.FindAllStringIndex(text, mostLines) {
		rest := text[at[1]:] + " " + p.join(line+1, min(line+mostLines, len(p.lines)))
		if p.afford(len(text) + len(rest)) {
			on := strings.TrimSuffix(receiver.FindString(text[:at[0]]), ".")
			arguments := slices.DeleteFunc(splitArguments(rest), func(text string) bool {
				return strings.TrimSpace(text) == ""
			})
			calls = append(calls, call{on, text[at[0]:at[1]], arguments})
		}
	}
	return calls
}

// splitArguments reads up to the bracket that closes the text.
func splitArguments(text string) (arguments []string) {
	var from, open int
	var quote rune
	for i, c := range text {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case strings.ContainsRune("([{", c):
			open++
		case strings.ContainsRune(")]}", c) && open > 0:
			open--
		case c == ',' && open == 0:
			arguments, from = append(arguments, text[from:i]), i+1
		case (c == ')' || c == ';') && open == 0:
			return append(arguments, text[from:i])
		}
	}
	return append(arguments, text[from:])
}

func (c call) file(index int) string {
	switch {
	case index >= len(c.arguments) || notAFile.MatchString(c.arguments[index]):
		return c.receiver
	case strings.Contains(c.name, "glob") && c.receiver != "" && c.receiver != "glob":
		return c.receiver + " / " + c.arguments[0]
	}
	return keyword.ReplaceAllString(c.arguments[index], "")
}

// evaluate returns the value of an expression that builds a file's name on the given line.
func (p *program) evaluate(expression string, line, depth int) string {
	if depth > maxDepth/2 || !p.afford(len(expression)) {
		return unknown
	}
	if ownName.MatchString(literal.ReplaceAllString(expression, "")) {
		return private
	}
	if _, opened, isOpen := strings.Cut(expression, "open("); isOpen {
		on := strings.TrimSuffix(receiver.FindString(expression[:len(expression)-len(opened)-len("open(")]), ".")
		return p.evaluate(call{receiver: on, arguments: splitArguments(opened)}.file(0), line, depth+1)
	}
	var parts []string
	for _, m := range token.FindAllStringSubmatch(expression, maxDepth*2) {
		if part := p.valueOf(m, line, depth); part != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) > 1 && formats.MatchString(expression) {
		for _, part := range parts[1:] {
			parts[0] = strings.Replace(parts[0], unknown, part, 1)
		}
		parts = parts[:1]
	}
	separator := ""
	if joins.MatchString(literal.ReplaceAllString(expression, `""`)) {
		separator = "/"
	}
	return bounded(cmp.Or(strings.Join(parts, separator), unknown))
}

// valueOf takes a match of token.
func (p *program) valueOf(m []string, line, depth int) string {
	variable, fallback, position, text, name, follows := m[1], m[2], m[3], m[4]+m[5], m[6], m[7]
	switch {
	case variable != "":
		value, _ := p.lookUp(variable)
		return cmp.Or(value, fallback, unknown)
	case position != "":
		return p.variable(position)
	case name == "":
		return p.fillIn(text, line, depth)
	case strings.HasSuffix(name, "Path.home"):
		return p.variable("HOME")
	case follows == "":
		return cmp.Or(p.assigned(name, line, depth), unknown)
	}
	// Of a call such as lock.fileno(), only what it is called on can be a file.
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && strings.HasSuffix(follows, "(") {
		return p.assigned(name[:dot], line, depth)
	}
	return ""
}

func (p *program) fillIn(text string, line, depth int) string {
	return placeholder.ReplaceAllStringFunc(text, func(field string) string {
		if expression, _, _ := strings.Cut(strings.Trim(field, "${}"), ":"); field[0] != '%' && expression != "" {
			return p.evaluate(expression, line, depth+1)
		}
		return unknown
	})
}

// assigned returns the value that a name was last given above the line, or else below it, or nothing.
func (p *program) assigned(name string, line, depth int) string {
	if option, isOption := strings.CutPrefix(name, "args."); isOption {
		return p.option(option, depth)
	}
	if !p.afford(len(p.lines)) {
		return ""
	}
	quoted := regexp.QuoteMeta(name)
	gives := regexp.MustCompile(`(?:^|;)\s*` + quoted +
		`\s*(?::[^=]*)?(?:=|<-)([^=].*)|\bwith (.*) as ` + quoted + `\b`)
	for step := range p.lines {
		i := (line - step + len(p.lines)) % len(p.lines)
		if !strings.Contains(p.lines[i], name) {
			continue
		}
		if match := gives.FindStringSubmatch(p.lines[i]); match != nil {
			return p.evaluate(splitArguments(match[1] + match[2])[0], max(i-1, 0), depth+1)
		}
	}
	return ""
}

// option returns what the program was given for one of argparse's options, or its default.
func (p *program) option(name string, depth int) string {
	spellings := []string{"--" + name, "--" + strings.ReplaceAll(name, "_", "-")}
	for i, arg := range p.args {
		if flag, value, joined := strings.Cut(arg, "="); slices.Contains(spellings, flag) && joined {
			return value
		} else if slices.Contains(spellings, flag) {
			return p.variable(strconv.Itoa(i + 1))
		}
	}
	for i, line := range p.lines {
		declares := func(flag string) bool { return containsAny(line, flag+`" `+flag+"'") }
		if _, fallback, has := strings.Cut(line, "default="); has && slices.ContainsFunc(spellings, declares) {
			return p.evaluate(splitArguments(fallback)[0], i, depth+1)
		}
	}
	return ""
}
