package needs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/wrapper/internal/stage/environ"
)

// A reader follows a shell script from top to bottom, through every branch and into what it runs.
type reader struct {
	Scan
	Requirements
	software
	place
	budget
	disk
	home, peer, login map[string]string
	// roots holds the values of login.
	roots set
	// onPeer says that the text is the cluster's own, in which only the software counts.
	onPeer bool

	// assigned holds the variables that the script has set, and PWD.
	assigned  map[string]value
	args      []word
	functions map[string]*function
	// constants are the names in capitals that any module of a program has set.
	constants map[string]value
	// bin and imports are the folders that the job adds to PATH and to Python's path.
	bin, imports []string

	// used holds the variables that the code names, and waiting what is noted for a variable unless it does.
	used    set
	waiting map[string][]func()
	// seen holds the files that have been read, the options given, and the commands that need no further look.
	seen set
	// noted gives the index of each of Paths, and isRead says if the job's words call it an input.
	noted  map[Path]int
	isRead map[int]bool
	// made holds what the script creates.
	made []string
}

type function struct {
	body *syntax.Stmt
	file string
}

// A place is where in the job the reader is.
type place struct {
	// file is the file being read, or empty for the job's script.
	file  string
	depth int
	// optional says that the script is prepared for the present statement not to apply.
	optional bool
	// captured says that the statement's output is used, and inMessage that a word is only shown.
	captured, inMessage bool
	// origin is the word whose text is being read, as after bash -c.
	origin *word
	// input is the text that the statement is fed, if that is known.
	input     value
	container *container
}

func (s Scan) newReader(home, peer map[string]string) *reader {
	login, roots := environ.Parse(s.HomeLogin), set{}
	for _, text := range login {
		roots[strings.TrimSuffix(text, "/")] = true
	}
	return &reader{
		Scan: s, home: home, peer: peer, login: login, roots: roots, disk: newDisk(),
		assigned: map[string]value{"PWD": plain(s.Job.Dir)}, functions: map[string]*function{},
		constants: map[string]value{}, used: set{}, waiting: map[string][]func(){}, seen: set{},
		noted: map[Path]int{}, isRead: map[int]bool{},
	}
}

func (r *reader) cwd() value { return r.assigned["PWD"] }

// shell reads a script. Of one that is too long or not valid it reads the start, and takes the rest for plain text.
func (r *reader) shell(text string) {
	start := readable(text)
	if !r.afford(len(start)) {
		return
	}
	var statements []*syntax.Stmt
	var failure error
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(start)) {
		failure = cmp.Or(failure, err)
		if failure == nil {
			statements = append(statements, statement)
		}
	}
	if len(start) < len(text) {
		// Only one that is followed by a line break is sure to be whole.
		lastBreak := strings.LastIndexByte(start, '\n')
		mayBeCut := func(s *syntax.Stmt) bool { return int(s.End().Offset()) > lastBreak }
		statements = slices.DeleteFunc(statements, mayBeCut)
		r.unread(r.file)
	}
	r.statements(statements)
	if len(start) < len(text) || failure != nil {
		r.opaque = true
		if len(statements) > 0 {
			start = start[min(int(statements[len(statements)-1].End().Offset()), len(start)):]
		}
		r.settings(start)
	}
}

// define notes an exported function. One that cannot be read says nothing about the script.
func (r *reader) define(name, body string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(readable(name+body)), "")
	if err == nil && len(parsed.Stmts) == 1 {
		if declared, isFunction := parsed.Stmts[0].Cmd.(*syntax.FuncDecl); isFunction {
			r.functions[name] = &function{body: declared.Body}
		}
	}
}

func (r *reader) statements(statements []*syntax.Stmt) {
	for _, statement := range statements {
		r.statement(statement)
	}
}

func (r *reader) subshell(read func()) {
	if r.afford(len(r.assigned)) {
		assigned, args := maps.Clone(r.assigned), r.args
		read()
		r.assigned, r.args = assigned, args
	}
}

func (r *reader) statement(s *syntax.Stmt) {
	if s == nil || !r.afford(stepEffort+max(int(s.End().Offset())-int(s.Pos().Offset()), 0)) {
		return
	}
	captured, input := r.captured, r.input
	defer func() { r.captured, r.input = captured, input }()
	for _, redirect := range s.Redirs {
		r.redirect(redirect)
	}
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		r.call(c)
	case *syntax.DeclClause:
		exports := func(a *syntax.Assign) bool {
			return a.Name == nil && a.Value != nil && strings.Contains(a.Value.Lit(), "x")
		}
		r.assign(c.Args, c.Variant.Value == "export" || slices.ContainsFunc(c.Args, exports))
	case *syntax.BinaryCmd:
		r.list(c)
	case *syntax.IfClause:
		r.conditional(c)
	case *syntax.CaseClause:
		r.perhaps(knowsWhere.MatchString(source(c.Word)), func() {
			r.either(len(c.Items)+1, func(arm int) {
				if arm < len(c.Items) {
					r.statements(c.Items[arm].Stmts)
				}
			})
		})
	case *syntax.ForClause:
		r.loop(c)
	case *syntax.WhileClause:
		r.statements(c.Cond)
		if len(r.args) > 0 && strings.Contains(source(c), "shift") {
			// Any argument may come first.
			r.arguments(r.args, use{})
			r.args = slices.Repeat(unknown, len(r.args))
		}
		r.statements(c.Do)
	case *syntax.Block:
		r.statements(c.Stmts)
	case *syntax.Subshell:
		r.subshell(func() { r.statements(c.Stmts) })
	case *syntax.TimeClause:
		r.statement(c.Stmt)
	case *syntax.FuncDecl:
		if c.Name != nil {
			r.functions[c.Name.Value] = &function{body: c.Body, file: r.file}
		}
	case *syntax.TestClause:
		syntax.Walk(c, func(node syntax.Node) bool {
			if test, isUnary := node.(*syntax.UnaryTest); isUnary && fileTests[test.Op.String()] {
				if operand, isWord := test.X.(*syntax.Word); isWord {
					for _, w := range r.expand(operand) {
						r.test([]word{{text: test.Op.String()}, w})
					}
				}
			}
			return true
		})
	}
}

func (r *reader) redirect(redirect *syntax.Redirect) {
	u := use{Path: Path{Target: true}, unread: true}
	switch redirect.Op { //nolint:exhaustive // the others name no file
	case syntax.RdrIn, syntax.RdrInOut:
		u = use{isInput: true}
	case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll:
		u.Output = true
	case syntax.AppOut, syntax.AppAll:
	case syntax.WordHdoc:
		r.input = r.expand(redirect.Word)
		return
	case syntax.Hdoc, syntax.DashHdoc:
		if redirect.Hdoc != nil {
			r.input = r.expandParts(plain(""), redirect.Hdoc.Parts, true).each(toSpaces)
		}
		return
	default:
		return
	}
	r.captured = r.captured || u.Target && (redirect.N == nil || redirect.N.Value == "1")
	for _, w := range r.expand(redirect.Word) {
		r.note(w, u)
	}
}

func (r *reader) assign(assignments []*syntax.Assign, isExported bool) {
	for _, a := range assignments {
		if a.Name == nil {
			// The name is quoted or computed.
			for _, w := range r.expand(a.Value) {
				r.launchOptions([]word{w}, true)
			}
			continue
		}
		name := a.Name.Value
		old := r.lookUp(name)
		if searchPaths[name] && !a.Naked {
			r.assigned[name] = plain(fresh)
			v := r.expand(a.Value)
			if a.Append {
				v = plain(fresh).plus(v)
			}
			r.extend(name, v)
			r.assigned[name] = unknown
			continue
		}
		v := r.expand(a.Value)
		if a.Array != nil {
			for _, element := range a.Array.Elems {
				if element.Value != nil {
					v = v.plus(plain(gap)).plus(r.fields(element.Value))
				}
			}
		}
		switch {
		case a.Naked && (old == nil || !isExported):
			continue
		case a.Naked:
			v = old
		case a.Index != nil && old != nil:
			v = old.plus(plain(gap)).plus(v)
		case a.Append && old != nil:
			v = old.plus(v)
		}
		r.set(name, v, isExported)
	}
}
