package sharing

import (
	"slices"
	"strings"

	"jobrace/shared/shell"

	"mvdan.cc/sh/v3/syntax"
)

// A heed is how much hangs on a command's success.
type heed int

const (
	unheeded heed = iota
	// fatal ends the job with an error, as in "a || exit 1".
	fatal
	// checked may be no more than care for errors, as in "a && b".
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
	// read holds the files whose content the job may have taken in, and written those that it has surely replaced.
	read, written []string
	// searched holds the patterns in which it has looked for a free name, and listed those that it has listed.
	searched, listed []string
	// descriptors holds the files that redirections have opened, by number.
	descriptors map[string]string
	lastCommand []string
	// background and inTrap say where the present statement stands.
	background, inTrap, noclobber bool
}

// A loop collects what a loop's commands do.
type loop struct {
	// looks holds the files that they look at, and tests those of which they only ask whether they exist.
	looks, tests   []string
	sleeps, breaks bool
}

// shell reads as much of a script as makes sense.
func (r *reader) shell(text string) {
	var statements []*syntax.Stmt
	var failed bool
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(shell.Shallow(text, maxOpen))) {
		failed = failed || err != nil
		if !failed {
			statements = append(statements, statement)
		}
	}
	r.statements(statements, unheeded)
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
	own, written := len(r.own), len(r.written)
	read()
	r.own, r.written, r.claims = r.own[:own], r.written[:written], nil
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
	defer r.writes(streams.output)
	if h != unheeded && streams.silenced {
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
	case *syntax.ArithmCmd, *syntax.LetClause:
		r.arithmetic(c)
	}
}

// arithmetic forgets the variables that an expression changes.
func (r *reader) arithmetic(expression syntax.Node) {
	values := r.wordsIn(expression)
	changes := contains(expression, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.UnaryArithm:
			return node.Op == syntax.Inc || node.Op == syntax.Dec
		case *syntax.BinaryArithm:
			return node.Op == syntax.Assgn || node.Op == syntax.AddAssgn
		}
		return false
	})
	if changes && len(values) > 0 {
		r.variables[values[0]] = unknown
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
	case c.Op == syntax.OrStmt && r.fails(c.Y):
		first = fatal
	case c.Op == syntax.AndStmt && h != deciding && runs(c.Y, "cd", "pushd") && len(c.X.Redirs) == 0:
		first = unheeded
	}
	r.statement(c.X, first)
	r.branch(func() { r.statement(c.Y, h) })
}

// fails reports whether a fallback ends the script with an error, itself or by one of the script's functions.
func (r *reader) fails(fallback *syntax.Stmt) bool {
	exits := func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 || call.Args[0].Lit() != "exit" {
			return false
		}
		// Without a number it passes on the status of the command before it.
		return len(call.Args) == 1 && fallback.Cmd == call || len(call.Args) > 1 && call.Args[1].Lit() != "0"
	}
	if call, isCall := fallback.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
		if body := r.functions[call.Args[0].Lit()]; body != nil {
			return contains(body, exits)
		}
	}
	return contains(fallback, exits)
}

// isShrug reports whether a fallback only lets the script go on.
func isShrug(s *syntax.Stmt) bool {
	_, isSimple := s.Cmd.(*syntax.CallExpr)
	return isSimple && runs(s, "true", ":", "echo")
}

func (r *reader) conditional(c *syntax.IfClause) {
	// What one branch reads is not there for another to write back.
	var read []string
	for ; c != nil; c = c.Else {
		h := deciding
		exits := slices.ContainsFunc(c.Then, func(s *syntax.Stmt) bool { return runs(s, "exit") })
		if len(c.Cond) == 1 && c.Cond[0].Negated && exits {
			h = checked
			if last := c.Then[len(c.Then)-1]; r.fails(last) {
				h = fatal
			}
		}
		r.statements(c.Cond, h)
		before := len(r.read)
		r.branch(func() { r.statements(c.Then, unheeded) })
		read, r.read = append(read, r.read[before:]...), r.read[:before]
	}
	r.read = append(r.read, read...)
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
		if looks && !l.sleeps {
			// The second time round shows which parts of a name the body changes.
			r.statements(c.Cond, deciding)
		}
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
		if !read(l) {
			return
		}
		if !l.sleeps {
			for _, name := range l.tests {
				r.searches(name)
			}
			return
		}
		for _, name := range l.looks {
			if r.afford(len(r.own)) && !slices.Contains(r.own, pattern(name)) {
				r.tie(Awaits, name)
			}
		}
		l.looks = nil
	})
	r.loop = outer
	if outer != nil && r.afford(len(l.looks)) {
		outer.looks = append(outer.looks, l.looks...)
	}
}
