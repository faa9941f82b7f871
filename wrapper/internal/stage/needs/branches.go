package needs

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// either reads n arms from the same start. Afterwards a variable may have the value that any of them gave it.
func (r *reader) either(n int, read func(arm int)) {
	if n == 1 {
		read(0)
		return
	}
	before := r.assigned
	var ends []map[string]value
	for arm := 0; arm < n && r.afford(4*len(before)); arm++ {
		r.assigned = maps.Clone(before)
		read(arm)
		ends = append(ends, r.assigned)
	}
	r.assigned = before
	changed := set{}
	for _, end := range ends {
		for name, v := range end {
			if !slices.Equal(v, before[name]) {
				changed[name] = true
			}
		}
	}
	for name := range changed {
		var merged value
		for _, end := range ends {
			v, assigned := end[name]
			if !assigned {
				v = r.lookUp(name)
			}
			merged = merged.or(v)
		}
		r.assigned[name] = merged
	}
}

// perhaps reads statements that the script may be prepared to do without.
func (r *reader) perhaps(optional bool, read func()) {
	was := r.optional
	r.optional = was || optional
	read()
	r.optional = was
}

var (
	// knowsWhere matches a condition by which a script adapts to the cluster that it finds itself on.
	knowsWhere = regexp.MustCompile(`CLUSTER|HOST|OSTYPE|\$\{?(VERSION_)?ID\b|/etc/|hostname|uname|` +
		`command -v|\b(which|type|hash) `)
	// testsSite matches a test for a site's folder or program.
	testsSite = regexp.MustCompile(`(\[|\btest) (! )?-[dx] "?/[^$ ]* `)
	givesUp   = regexp.MustCompile(`\b(exit|die|return)\b`)
	breaks    = regexp.MustCompile(`\bbreak\b`)
	tests     = setOf("[ [[ test ! command which type hash grep")
	// setsUp holds the commands that prepare for the work, and fallbacks what may be tried if they fail.
	setsUp    = setOf("module ml source . conda spack")
	fallbacks = setOf("true : echo module ml source .")
)

// firstWord returns the start of a statement's first command.
func firstWord(s *syntax.Stmt) string {
	switch c := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return firstWord(c.X)
	case *syntax.TestClause:
		return "[["
	case *syntax.CallExpr:
		if len(c.Args) > 0 {
			return c.Args[0].Lit()
		}
	}
	return ""
}

func (r *reader) list(c *syntax.BinaryCmd) {
	first := firstWord(c.X)
	switch {
	case c.Op == syntax.Pipe || c.Op == syntax.PipeAll:
		captured := r.captured
		r.captured = captured || firstWord(c.Y) != "tee"
		r.statement(c.X)
		r.captured, r.input = captured, r.assigned[printed]
		r.statement(c.Y)
	case c.Op == syntax.AndStmt && !tests[first]:
		r.statements([]*syntax.Stmt{c.X, c.Y})
	default:
		call, _ := c.X.Cmd.(*syntax.CallExpr)
		isMinor := setsUp[first] || call != nil && len(call.Args) == 1 && !strings.Contains(first, "/")
		hasFallback := c.Op == syntax.OrStmt && isMinor && fallbacks[firstWord(c.Y)]
		adapts := c.Op == syntax.AndStmt && knowsWhere.MatchString(source(c.X))
		r.perhaps(hasFallback || adapts, func() {
			r.statement(c.X)
			r.either(2, func(arm int) {
				if arm == 1 {
					r.statement(c.Y)
				}
			})
		})
	}
}

func (r *reader) conditional(c *syntax.IfClause) {
	var condition string
	for _, s := range c.Cond {
		condition += source(s) + " "
	}
	adapts := knowsWhere.MatchString(condition) ||
		c.Else != nil && testsSite.MatchString(condition) && !givesUp.MatchString(source(c))
	r.perhaps(adapts, func() {
		r.statements(c.Cond)
		r.either(2, func(arm int) {
			switch {
			case arm == 0:
				r.statements(c.Then)
			case c.Else != nil && len(c.Else.Cond) == 0:
				r.statements(c.Else.Then)
			case c.Else != nil && r.afford(int(c.End().Offset()-c.Pos().Offset())):
				r.conditional(c.Else)
			}
		})
	})
}

// loop reads the body once, with the variable at all of its values.
func (r *reader) loop(c *syntax.ForClause) {
	if loop, overWords := c.Loop.(*syntax.WordIter); overWords {
		var items value
		if !loop.InPos.IsValid() {
			items = r.args
		}
		for _, item := range loop.Items {
			for _, w := range r.fields(item) {
				items = append(items, split(w)...)
			}
		}
		if len(items) > 1 && len(items) <= maxChoices && breaks.MatchString(source(c)) {
			items = r.candidates(items)
		}
		for _, item := range items {
			if len(items) > maxChoices || strings.ContainsAny(item.text, "*?[") {
				r.note(item, use{})
			}
		}
		r.assigned[loop.Name.Value] = orUnknown(items.bounded())
	}
	r.statements(c.Do)
}

// candidates is for a loop that looks for the first place that will do. One that home lacks too is not needed.
func (r *reader) candidates(items value) value {
	items = slices.Clone(items)
	for i, item := range items {
		items[i].optional = item.optional || path.IsAbs(item.text) && item.isKnown() && !r.exists(item)
	}
	return items
}
