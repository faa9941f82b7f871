package needs

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/placement"
)

// maxDepth bounds the nesting of functions and of files that name others.
const maxDepth = 4

// A reader follows a shell script from top to bottom, through every branch.
type reader struct {
	Scan
	Requirements
	software
	home, peer, login map[string]string
	// onPeer says that the text is the cluster's own, in which only the software counts.
	onPeer bool

	cwd       value
	assigned  map[string]value
	functions map[string]*syntax.Stmt
	// file is the file being read, or empty for the job's script.
	file  string
	depth int
	// effort is the work done so far.
	effort int
	// optional says that the script is prepared for the present statement not to apply.
	optional bool
	// seen holds the paths that have been noted, the files read, and the commands that need no further look.
	seen map[string]bool
	// made holds what the script creates, by its name at home.
	made []string
}

func (s Scan) newReader(home, peer map[string]string, cwd placement.Prefix) *reader {
	return &reader{
		Scan: s, home: home, peer: peer, login: environ.Parse(s.HomeLogin), cwd: value{Prefix: cwd},
		assigned: map[string]value{}, functions: map[string]*syntax.Stmt{}, seen: map[string]bool{},
	}
}

// shell reports whether the text is a shell script that it can read.
func (r *reader) shell(text string) bool {
	start := readable(text)
	if !r.afford(len(start)) {
		return true
	}
	var statements []*syntax.Stmt
	var failure error
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(start)) {
		failure = cmp.Or(failure, err)
		if failure == nil {
			statements = append(statements, statement)
		}
	}
	isCut := len(start) < len(text)
	switch {
	case isCut && len(statements) > 0:
		// Only one that is followed by a line break is sure to be whole.
		lastBreak := strings.LastIndexByte(start, '\n')
		mayBeCut := func(s *syntax.Stmt) bool { return int(s.End().Offset()) > lastBreak }
		r.statements(slices.DeleteFunc(statements, mayBeCut))
		r.opaque = true
	case isCut || failure != nil:
		r.opaque = true
		return false
	default:
		r.statements(statements)
	}
	return true
}

// define notes an exported function. One that cannot be read says nothing about the script.
func (r *reader) define(name, body string) {
	before := r.software
	r.shell(name + body)
	r.software = before
}

func (r *reader) statements(statements []*syntax.Stmt) {
	for _, statement := range statements {
		r.statement(statement)
	}
}

func (r *reader) subshell(statements []*syntax.Stmt) {
	if !r.afford(len(r.assigned)) {
		return
	}
	cwd, assigned := r.cwd, maps.Clone(r.assigned)
	r.statements(statements)
	r.cwd, r.assigned = cwd, assigned
}

var (
	// knowsWhere matches a condition by which a script adapts to the cluster that it finds itself on.
	knowsWhere = regexp.MustCompile(`CLUSTER|HOST|hostname|uname|command -v|\b(which|type|hash) `)
	testsPath  = regexp.MustCompile(`(\[|\btest) (! )?-[defrsx] `)
	givesUp    = regexp.MustCompile(`\b(exit|die|return)\b`)
)

// perhaps reads statements that may not run there.
func (r *reader) perhaps(optional bool, read func()) {
	if !optional {
		read()
		return
	}
	was, cwd, before := r.optional, r.cwd, maps.Clone(r.assigned)
	r.optional = true
	read()
	r.optional = was
	if r.cwd != cwd {
		r.cwd = unknown
	}
	for name, v := range r.assigned {
		if v != before[name] {
			r.assigned[name] = unknown
		}
	}
}

func (r *reader) statement(s *syntax.Stmt) {
	if !r.afford(stepEffort + 4*len(r.assigned) + max(int(s.End().Offset())-int(s.Pos().Offset()), 0)) {
		return
	}
	for _, redirect := range s.Redirs {
		switch redirect.Op { //nolint:exhaustive // the others name no file
		case syntax.RdrIn:
			r.named(r.expand(redirect.Word), Path{})
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll:
			r.created(r.expand(redirect.Word), false)
		case syntax.Hdoc, syntax.DashHdoc:
			if redirect.Hdoc != nil {
				r.foreign(source(redirect.Hdoc))
			}
		}
	}
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		r.call(c)
	case *syntax.DeclClause:
		r.assign(c.Args)
	case *syntax.BinaryCmd:
		r.list(c)
	case *syntax.IfClause:
		r.conditional(c)
	case *syntax.CaseClause:
		r.perhaps(knowsWhere.MatchString(source(c.Word)), func() {
			for _, item := range c.Items {
				r.statements(item.Stmts)
			}
		})
	case *syntax.ForClause:
		if loop, overWords := c.Loop.(*syntax.WordIter); overWords {
			for _, item := range loop.Items {
				r.named(r.expand(item), Path{})
			}
			r.assigned[loop.Name.Value] = unknown
		}
		r.statements(c.Do)
	case *syntax.WhileClause:
		r.statements(c.Cond)
		r.statements(c.Do)
	case *syntax.Block:
		r.statements(c.Stmts)
	case *syntax.Subshell:
		r.subshell(c.Stmts)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			r.statement(c.Stmt)
		}
	case *syntax.FuncDecl:
		if c.Name != nil {
			r.functions[c.Name.Value] = c.Body
		}
	case *syntax.TestClause:
		syntax.Walk(c, func(node syntax.Node) bool {
			word, isWord := node.(*syntax.Word)
			if isWord {
				r.named(r.expand(word), Path{})
			}
			return !isWord
		})
	}
}

func (r *reader) list(c *syntax.BinaryCmd) {
	first := source(c.X)
	adapts := c.Op == syntax.AndStmt && isTest(first) && !strings.Contains(first, "\n") && knowsWhere.MatchString(first)
	hasFallback := c.Op == syntax.OrStmt && !givesUp.MatchString(source(c.Y))
	r.perhaps(adapts || hasFallback && !isTest(first) && isQuiet(c.Y), func() {
		r.statement(c.X)
		r.statement(c.Y)
	})
}

func isTest(text string) bool {
	word, _, _ := strings.Cut(text, " ")
	return slices.Contains([]string{"[", "[[", "test", "command", "which", "type", "hash"}, word)
}

// isQuiet reports whether a fallback does nothing, or loads another module.
func isQuiet(s *syntax.Stmt) bool {
	word, _, _ := strings.Cut(source(s), " ")
	return word == "true" || word == ":" || word == "module" || word == "ml"
}

func (r *reader) conditional(c *syntax.IfClause) {
	var condition string
	for _, s := range c.Cond {
		condition += source(s) + " "
	}
	choosesPath := testsPath.MatchString(condition) && c.Else != nil
	for branch := c; branch != nil && choosesPath; branch = branch.Else {
		for _, s := range branch.Then {
			choosesPath = choosesPath && !givesUp.MatchString(source(s))
		}
	}
	r.perhaps(choosesPath || knowsWhere.MatchString(condition), func() {
		for branch := c; branch != nil; branch = branch.Else {
			r.statements(branch.Cond)
			r.statements(branch.Then)
		}
	})
}

func (r *reader) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name == nil || a.Naked {
			continue
		}
		name, v := a.Name.Value, r.expand(a.Value)
		if a.Array != nil {
			for _, element := range a.Array.Elems {
				r.argument(r.expand(element.Value))
			}
		}
		if a.Array != nil || a.Append || a.Index != nil {
			v = unknown
		}
		r.assigned[name] = v
		switch name {
		case "PATH":
			r.ownPath = true
		case "MODULEPATH":
			r.opaque = true
		default:
			r.exported(name, v)
		}
	}
}
