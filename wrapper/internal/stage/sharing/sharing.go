// Package sharing reads a job's code, without running it, for the files through which it works together with other
// jobs. A copy of such a file is no substitute for it.
package sharing

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
)

// A Use is what a job does with a file, in words that fit between the two.
type Use string

// The uses.
const (
	Writes Use = "opens the database"
	// Queries binds a job only while another writes.
	Queries Use = "reads the database"
	Locks   Use = "locks or claims"
	Awaits  Use = "waits for"
	// Signals is for a file that the job makes while it goes on, and that a script in its folder waits for.
	Signals Use = "signals to another script with"
	// Updates is for a file that the job reads and then writes anew.
	Updates Use = "reads and rewrites"
	// Picks is for a pattern in which the job looks for a name that is free.
	Picks Use = "takes the first free name of"
	// Creates is for a folder that must not exist yet, or the job fails.
	Creates Use = "must be the first to make"
	// Keeps is for a database that is named after one of the job's arguments.
	Keeps Use = "keeps its own database"
)

// NeedsRival reports whether the use binds a job only while another has a tie to the same file.
// Lone jobs and chains do these things all the time, with files that nothing else touches.
func (u Use) NeedsRival() bool { return u == Updates || u == Picks || u == Creates || u == Keeps }

// A Tie is one such file.
type Tie struct {
	Use Use
	// Path is absolute, with a * for each part that is computed at run time.
	Path string
	// In names the file that shows it, if that is not the job's script.
	In string
}

// Rivals reports whether two jobs with these ties must not overlap on two clusters, though either may travel alone.
func (t Tie) Rivals(other Tie) bool {
	return t.Use.NeedsRival() && t.Path == other.Path
}

// Code is what Read finds.
type Code struct {
	Ties []Tie
	dir  string
	// named holds the words that may be paths, as a Tie's are.
	named []string
}

// A few lines of shell can stand for endless work. What lies beyond these limits is not seen.
const (
	maxText  = 256 << 10
	maxValue = 4096
	maxDepth = 8
	// maxOpen is how many brackets may be open, each of which costs the parser much stack.
	maxOpen = 1000
	// maxEffort is in bytes looked at. A statement, a word or a look at a file counts as stepEffort more.
	maxEffort  = 16 << 20
	stepEffort = 200
)

// A reader follows a job from top to bottom, through every branch.
type reader struct {
	Code
	job job.Job
	// start is the folder in which the job begins. It, cwd, variables and args hold values as paths.go describes them.
	start, cwd string
	variables  map[string]string
	args       []string
	functions  map[string]*syntax.Stmt
	// file is the one being read, or empty for the job's script.
	file          string
	depth, effort int
	seen          map[string]bool
	flow
}

// Read takes a job with its script and all of its variables.
func Read(j job.Job) Code {
	j = engine.AsRun(j)
	r := newReader(j)
	r.text(string(j.Script), "")
	r.findListeners()
	return r.Code
}

func newReader(j job.Job) *reader {
	r := &reader{
		Code: Code{dir: j.Dir}, job: j, start: j.Dir, args: append([]string{unknown}, j.Args...),
		variables: map[string]string{}, functions: map[string]*syntax.Stmt{}, seen: map[string]bool{},
		flow: flow{tested: map[string]bool{}, descriptors: map[string]string{}},
	}
	if j.Sandboxed() {
		r.start = "/" + private
	}
	r.cwd = r.start
	for _, pair := range j.Env {
		name, value, _ := strings.Cut(pair, "=")
		r.variables[name] = value
		r.findURLs(value, false)
		if function, exported := strings.CutPrefix(name, "BASH_FUNC_"); exported {
			r.inline(strings.TrimRight(function, "%()")+value, r.args)
		}
	}
	r.variables["SLURM_SUBMIT_DIR"] = j.SubmitDir
	return r
}

func (r *reader) afford(bytes int) bool {
	r.effort += stepEffort + bytes
	return r.effort <= maxEffort
}

// tie notes a file, unless no other job can mean the same one.
func (r *reader) tie(use Use, name string) {
	full := r.absolute(name)
	isOwn := strings.Contains(full, perTask) || strings.Contains(name, ":memory:")
	if r.isPrivate(full) || isOwn && (use == Writes || use == Queries || use.NeedsRival()) {
		return
	}
	if use == Writes && r.isNamedAfterArgument(full) {
		use = Keeps
	}
	found := Tie{use, pattern(full), r.file}
	same := func(t Tie) bool { return t.Use == use && t.Path == found.Path }
	if r.afford(len(r.Ties)) && !slices.ContainsFunc(r.Ties, same) {
		r.Ties = append(r.Ties, found)
	}
}

// MayWrite reports whether the job may be the one that makes or removes a file that another awaits:
// it names a file like it, or the other's name for it is not known, and the file lies in its folder.
func (c Code) MayWrite(awaited string) bool {
	folder := Folder(awaited)
	unnamed := strings.Trim(awaited[len(folder):], "*/") == ""
	switch {
	case inside(c.dir, folder) || folder != awaited && inside(folder, c.dir):
		return unnamed && inside(folder, c.dir) || slices.ContainsFunc(c.named, func(name string) bool {
			return alike(lastKnown(name), lastKnown(awaited)) && lastKnown(name) != path.Base(c.dir) ||
				unnamed && inside(folder, name)
		})
	default:
		return slices.ContainsFunc(c.named, func(name string) bool {
			return inside(folder, name) && alike(name, awaited)
		})
	}
}
