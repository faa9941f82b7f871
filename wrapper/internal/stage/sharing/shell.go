package sharing

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A heed is how much hangs on a command's success.
type heed int

const (
	unheeded heed = iota
	// checked may be no more than care for errors, as in "a && b" and "a || exit".
	checked
	// deciding expects that it may fail, as in "if a" and "a || continue".
	deciding
)

// flow is what the reader knows of the statements so far.
type flow struct {
	loop *loop
	// own holds the files that the job's own commands have surely been given, in this loop or in the background.
	own []string
	// tested holds the files that have been looked for since the last piece of work, and removed those removed.
	tested  map[string]bool
	removed []string
	// claims were looked for and then made, and markers only made. Both matter if work follows.
	claims, markers, signals []string
	// descriptors holds the files that redirections have opened, by number.
	descriptors map[string]string
	lastCommand []string
	// background and inTrap say where the present statement stands.
	background, inTrap, noclobber bool
}

// A loop collects what a loop's commands do.
type loop struct {
	looks          []string
	sleeps, breaks bool
}

// shell reads as much of a script as makes sense.
func (r *reader) shell(text string) {
	var statements []*syntax.Stmt
	var failed bool
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(shallow(text))) {
		if failed = failed || err != nil; !failed {
			statements = append(statements, statement)
		}
	}
	r.statements(statements, unheeded)
}

// shallow cuts a script where too many brackets are open.
func shallow(text string) string {
	open := 0
	for i, c := range text {
		switch c {
		case '(', '{':
			open++
		case ')', '}':
			open = max(open-1, 0)
		}
		if open > maxOpen {
			return text[:i]
		}
	}
	return text
}

// statements passes h on to the last, whose status is that of all.
func (r *reader) statements(statements []*syntax.Stmt, h heed) {
	for i, s := range statements {
		switch {
		case i == len(statements)-1:
			r.statement(s, h)
		case readsStatus(statements[i+1]):
			r.statement(s, checked)
		default:
			r.statement(s, unheeded)
		}
	}
}

func readsStatus(s *syntax.Stmt) bool {
	return contains(s, func(node syntax.Node) bool {
		p, isVariable := node.(*syntax.ParamExp)
		return isVariable && p.Param != nil && p.Param.Value == "?" && p.Pos().Line() == s.Pos().Line()
	})
}

func runs(node syntax.Node, names ...string) bool {
	return contains(node, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		return isCall && len(call.Args) > 0 && slices.Contains(names, call.Args[0].Lit())
	})
}

// contains looks only at the start of a long statement.
func contains(root syntax.Node, matches func(syntax.Node) bool) (found bool) {
	left := stepEffort
	syntax.Walk(root, func(node syntax.Node) bool {
		left--
		found = found || matches(node)
		return !found && left > 0
	})
	return found
}

func (r *reader) subshell(read func()) {
	cwd, noclobber := r.cwd, r.noclobber
	read()
	r.cwd, r.noclobber = cwd, noclobber
}

// branch reads statements that may not run.
func (r *reader) branch(read func()) {
	own := len(r.own)
	read()
	r.own, r.claims = r.own[:own], nil
}

func (r *reader) statement(s *syntax.Stmt, h heed) {
	if s == nil || !r.afford(0) {
		return
	}
	if s.Background {
		was, named := r.background, len(r.named)
		r.background = true
		defer func() { r.background, r.own = was, append(r.own, r.named[named:]...) }()
	}
	streams := r.redirect(s.Redirs)
	if h == checked && streams.silenced {
		h = deciding
	}
	if streams.output != "" && r.noclobber && h != unheeded {
		r.tie(Locks, streams.output)
	}
	switch c := s.Cmd.(type) {
	case nil:
		r.command([]string{":"}, streams, h)
	case *syntax.CallExpr:
		r.assign(c.Assigns)
		r.command(r.fields(c.Args), streams, h)
	case *syntax.DeclClause:
		r.assign(c.Args)
	case *syntax.BinaryCmd:
		r.list(c, h)
	case *syntax.IfClause:
		r.conditional(c)
	case *syntax.CaseClause:
		for _, item := range c.Items {
			r.branch(func() { r.statements(item.Stmts, unheeded) })
		}
	case *syntax.ForClause:
		r.forLoop(c)
	case *syntax.WhileClause:
		r.whileLoop(c)
	case *syntax.Block:
		r.statements(c.Stmts, h)
	case *syntax.Subshell:
		r.subshell(func() { r.statements(c.Stmts, h) })
	case *syntax.TimeClause:
		r.statement(c.Stmt, h)
	case *syntax.FuncDecl:
		if c.Name != nil {
			r.functions[c.Name.Value] = c.Body
		}
	case *syntax.TestClause:
		r.test(c.X)
	case *syntax.ArithmCmd:
		r.wordsIn(c)
	}
}

func (r *reader) test(expression syntax.TestExpr) {
	switch e := expression.(type) {
	case *syntax.UnaryTest:
		if word, isWord := e.X.(*syntax.Word); isWord {
			r.lookFor([]string{e.Op.String(), r.expand(word)})
		} else {
			r.test(e.X)
		}
	case *syntax.BinaryTest:
		r.test(e.X)
		r.test(e.Y)
	case *syntax.ParenTest:
		r.test(e.X)
	case *syntax.Word:
		r.expand(e)
	}
}

func (r *reader) list(c *syntax.BinaryCmd, h heed) {
	first := max(h, checked)
	switch {
	case c.Op == syntax.Pipe || c.Op == syntax.PipeAll:
		r.statement(c.X, unheeded)
		r.statement(c.Y, h)
		return
	case runs(c.Y, "continue", "break"):
		first = deciding
	case c.Op == syntax.OrStmt && isShrug(c.Y):
		first = unheeded
	case c.Op == syntax.AndStmt && h != deciding && runs(c.Y, "cd", "pushd") && len(c.X.Redirs) == 0:
		first = unheeded
	}
	r.statement(c.X, first)
	r.branch(func() { r.statement(c.Y, h) })
}

// isShrug reports whether a fallback only lets the script go on.
func isShrug(s *syntax.Stmt) bool {
	_, isSimple := s.Cmd.(*syntax.CallExpr)
	return isSimple && runs(s, "true", ":", "echo")
}

func (r *reader) conditional(c *syntax.IfClause) {
	for ; c != nil; c = c.Else {
		h := deciding
		exits := slices.ContainsFunc(c.Then, func(s *syntax.Stmt) bool { return runs(s, "exit") })
		if len(c.Cond) == 1 && c.Cond[0].Negated && exits {
			h = checked
		}
		r.statements(c.Cond, h)
		r.branch(func() { r.statements(c.Then, unheeded) })
	}
}

func (r *reader) forLoop(c *syntax.ForClause) {
	var listed []string
	values := []string{unknown}
	if over, overWords := c.Loop.(*syntax.WordIter); overWords {
		listed = r.fields(over.Items)
		if len(listed) > 0 && len(listed) <= maxDepth && !strings.Contains(strings.Join(listed, ""), "{") {
			values = listed
		}
		for _, name := range listed {
			// Such a list is a look at a folder, for a loop around this one.
			if strings.Trim(name, unknown) != "" && strings.Contains(name, unknown) {
				r.look(name)
			}
		}
	}
	for _, value := range values {
		if over, overWords := c.Loop.(*syntax.WordIter); overWords {
			r.variables[over.Name.Value] = value
		}
		r.repeat(func(l *loop) bool {
			r.statements(c.Do, unheeded)
			return l.breaks
		})
	}
}

func (r *reader) whileLoop(c *syntax.WhileClause) {
	r.repeat(func(l *loop) bool {
		r.statements(c.Cond, deciding)
		looks, first := len(l.looks) > 0, append(r.lastCommand, "")[0]
		r.statements(c.Do, unheeded)
		l.sleeps = l.sleeps || len(c.Do) == 1 && runs(c.Do[0], ":", "true")
		// A loop over lines ends by itself, and an endless one in the background only watches the job.
		return looks || l.breaks || first != "read" && !r.background
	})
}

// repeat reads a loop, of which read says whether what it sees can end it. With a pause in it, it is then a wait.
func (r *reader) repeat(read func(*loop) bool) {
	outer, l := r.loop, &loop{}
	r.loop = l
	r.branch(func() {
		if !read(l) || !l.sleeps {
			return
		}
		for _, name := range l.looks {
			if r.afford(len(r.own)) && !slices.Contains(r.own, pattern(name)) {
				r.tie(Awaits, name)
			}
		}
		l.looks = nil
	})
	if r.loop = outer; outer != nil && r.afford(len(l.looks)) {
		outer.looks = append(outer.looks, l.looks...)
	}
}
