// Package footprint lists what a job touches, gives each entry one treatment, and lays out the job's tree on a cluster.
//
// It reads names and small listings at home, and never walks a folder: what only a walk can find, the mirror reports
// when it sends. It changes nothing on either side.
package footprint

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// A Peer answers questions about the cluster. Its paths are the cluster's own.
type Peer interface {
	// Has reports whether the user can reach a path.
	Has(there string) bool
	// IsShared reports whether both names are one folder, and IsSame whether the cluster's copy equals home's.
	IsShared(folder placement.Prefix) bool
	IsSame(folder placement.Folder) bool
	// Store returns jobrace's folder on the filesystem of a path, or the spool if there can be none.
	// isProject says that the path itself is to stay free for a link.
	Store(there string, isProject bool) string
}

// Code is what is known of the job's own texts.
type Code interface {
	Names(word string) bool
	Resumes() bool
}

// A Setting is one job on its way to one cluster. Its paths are absolute, and home's.
type Setting struct {
	// Job has the variables that travel, and Env all that it was submitted with.
	Job     job.Job
	Env     environ.Set
	Code    Code
	Cluster federation.Cluster
	Peer    Peer
	// Login and PeerLogin are the variables of a fresh login on each side.
	Login, PeerLogin environ.Set
	// Paths maps ~ and the cluster's `paths` to the cluster's own folders.
	Paths []placement.Prefix
	// State is jobrace's folder at home, and Spool the one there.
	UserHome, State, Spool string
	// Listed is the federation file's `send`, and Assumed its `assume`. Wanted is the job's own `send`.
	Listed, Assumed, Wanted []string
	// Fetched is every `fetch`, and Workplaces are the folders that the job's engine works in.
	Fetched, Workplaces []string
	// Among, if the job's engine gives one, takes the place of its project, and is not sent.
	Among string
	// Omits is that of the mirrors.
	Omits func(folder placement.Folder, name string) (why mirror.Omission, cause string)
	// MayWrite reports whether the user may change a file or folder.
	MayWrite func(name string) bool
}

// A Treatment is what is done about an entry, in words that follow its name.
type Treatment string

// The treatments.
const (
	Mirrored Treatment = "is mirrored"
	Made     Treatment = "is there, empty, for the job to write in"
	Unsent   Treatment = "is too large, and is sent only as far as the job names it; what the job writes comes home"
	Listed   Treatment = "is mirrored at its mapped path"
	Borrowed Treatment = "is the same there"
	Shared   Treatment = "is shared with home"
	Left     Treatment = "is the cluster's own"
	Carried  Treatment = "is carried there"
	Missed   Treatment = "cannot go there"
)

// An Entry is a file or folder that the job touches.
type Entry struct {
	// Path has no link above it, unless it is the system's.
	Path      string
	Treatment Treatment
	// There is the cluster's own name for it, if that is used.
	There string
	// Need is how the job names it.
	Need needs.Path
	// Omitted says why the mirror leaves it out, if it does, and Cause which name is to blame.
	Omitted mirror.Omission
	Cause   string

	want
	// spellings are the names by which the job reaches it, the last link followed last.
	spellings []string
	// top is the folder that is left alone as a whole, or else Path.
	top string
	// isProvided says that it is software whose place has been chosen.
	isProvided bool
}

// Nearest returns Path if that exists at home, and else the first folder above it that does.
func (e Entry) Nearest() string { return newDisk(nil).nearest(e.Path) }

// NearestThere is the cluster's own name for Nearest.
func (e Entry) NearestThere() string {
	return path.Clean(strings.TrimSuffix(e.There, strings.TrimPrefix(e.Path, e.Nearest())))
}

// IsWaived reports whether `assume` lists the entry, under any of its names.
func (e Entry) IsWaived() bool { return e.isWaived }

// want is what is known of an entry's use besides its Need.
type want struct {
	// isNamed says that the job's own words name it. isSpare says that the job may do without what is unmentioned in
	// it.
	isNamed, isSpare bool
	// isDeclared says that the scheduler is to transfer it, and isWanted that no ignore file stops it.
	isDeclared, isWanted bool
	// isWaived says that `assume` lists it, and isCompared that the cluster's copy has been looked at.
	isWaived, isCompared bool
}

// A Footprint is what one job touches. It is not safe for concurrent use.
type Footprint struct {
	Setting
	// Dir, Project and home have their links resolved.
	Dir, Project string
	home         string

	// own maps the user's folders, and byVariable the software that the job finds by a variable of each machine's.
	own, byVariable placement.Placement
	variables       []variable
	entries         []*Entry
	seen            map[seenKey]bool
	// crossed holds the links on the way to entries that are not copied, with their targets. spelt holds the paths that
	// the job's texts and the copied links spell out.
	crossed map[string]string
	spelt   []string
	// runs holds the folders in which the job makes a folder of its own.
	runs map[string]bool
	// known holds the links and environments that have been treated.
	known        map[string]bool
	spelling     []string
	overwritten  []string
	repositories []placement.Folder
	obstacles    []error
	// provided holds the places of software, by each of its names at home.
	provided map[string]string
	last     *layout
	// Apart, if it is set, gives the job another tree than the project's usual one.
	Apart string
	disk
}

// New begins with the job's project and what is listed for it.
func New(s Setting) *Footprint {
	whole := s.Job
	whole.Env = s.Env.Pairs()
	task := engine.TaskOf(whole)
	if task != nil {
		s.Job.Dir = task.Project
	}
	f := &Footprint{
		Setting: s, seen: map[seenKey]bool{}, crossed: map[string]string{}, runs: map[string]bool{},
		known: map[string]bool{}, provided: map[string]string{}, disk: newDisk(s.MayWrite),
	}
	f.Dir, f.home = f.physical(s.Job.Dir), f.physical(s.UserHome)
	f.Project = f.Dir
	if !s.Job.Sandboxed() {
		f.Project = project.Root(f.Dir, f.home)
	}
	if s.Among != "" {
		f.Project = f.physical(s.Among)
	}
	f.mapRoots()
	for _, name := range s.Assumed {
		f.Assumed = append(f.Assumed, f.physical(name))
	}
	f.addText(string(s.Job.Script))
	for _, text := range slices.Concat(s.Job.Args, s.Job.Env) {
		f.addText(text)
	}
	f.addWorkplace(s.Job.Dir, want{})
	if s.Among == "" {
		f.addWorkplace(f.Project, want{isSpare: true})
	}
	for _, name := range s.Listed {
		f.addListed(name)
	}
	if task != nil {
		f.add(task.Logs, needs.Path{Optional: true}, want{})
		if holding, exact := f.sent(f.physical(task.Logs)); holding != nil {
			f.unsend(f.physical(task.Logs), exact)
		}
	}
	f.addDeclared()
	return f
}

func (f *Footprint) addDeclared() {
	j := f.Job
	if !j.Sandboxed() || f.Env["HOME"] != "" {
		f.add(f.UserHome, needs.Path{Output: true, Optional: true}, want{})
	}
	for _, v := range f.variables {
		if v.isScratch && !j.Sandboxed() {
			f.add(v.value, needs.Path{Output: true, Optional: true}, want{})
		}
	}
	for _, name := range f.Workplaces {
		f.addWorkplace(name, want{isNamed: true})
	}
	for _, name := range slices.Concat(j.Inputs, j.Outputs) {
		f.add(name, needs.Path{Output: !slices.Contains(j.Inputs, name)}, want{isDeclared: true})
	}
	for _, name := range f.Wanted {
		f.add(name, needs.Path{}, want{isNamed: true, isWanted: true})
	}
	for _, name := range f.Fetched {
		f.add(name, needs.Path{Target: true, Optional: true}, want{isSpare: true})
	}
	// These are the cluster's own even if only a computed name leads to them.
	for _, name := range f.Assumed {
		f.add(name, needs.Path{Optional: true}, want{isWaived: true})
	}
	for _, prefix := range f.Paths {
		if f.softwareAt(prefix.Home) != "" {
			f.add(prefix.Home, needs.Path{Optional: true}, want{})
		}
	}
	for _, log := range f.logFolders() {
		if f.isInArea(log) && f.dotEntry(log) == "" {
			f.add(log, needs.Path{Output: true, Optional: true, Partial: true}, want{})
		}
	}
}

func (f *Footprint) logFolders() (folders []string) {
	for _, log := range []job.Pattern{f.Job.Stdout, f.Job.Stderr} {
		if folder := path.Dir(log.Expand(f.Job.ID, "")); path.IsAbs(folder) && folder != "/dev" {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Add treats what the job's script and the files behind it name.
func (f *Footprint) Add(found needs.Requirements) {
	f.spelling = found.Spelling
	for _, pattern := range found.Overwritten {
		f.overwritten = append(f.overwritten, f.physical(pattern))
	}
	for _, file := range found.Spelling {
		f.addText(string(mirror.Text(file)))
	}
	for _, need := range found.Paths {
		f.addNamed(need)
	}
	f.borrowReadOnly()
}

func (f *Footprint) addNamed(need needs.Path) {
	w := want{isNamed: !need.Ambient, isSpare: need.Ambient || need.Target && !f.Code.Resumes()}
	if need.New != "" {
		if rest, _ := placement.Inside(need.Home, need.New); need.Target || path.Dir(rest) != "." {
			f.runs[f.physical(need.Home)] = true
		}
		f.add(need.New, need, w)
		return
	}
	if need.Partial && (need.Output || need.Target && w.isSpare) {
		f.runs[f.physical(need.Home)] = true
	}
	if need.Output && !need.Partial && f.isFolder(need.Home) {
		// A folder that is only made is the program's, which may go on from what it finds there.
		need.Output, need.Target, w.isSpare = false, true, true
	}
	f.add(need.Home, need, w)
}

// AddLearnt treats what earlier jobs of the project were found to write.
func (f *Footprint) AddLearnt(names []string) {
	for _, name := range names {
		if f.exists(name) {
			f.add(name, needs.Path{Target: true, Optional: true}, want{isSpare: !f.Code.Resumes()})
		}
	}
}

// Named returns the entries that the job's own words name, but for the files that its scheduler transfers.
func (f *Footprint) Named() (entries []Entry) {
	var declared []string
	for _, e := range f.entries {
		if e.isDeclared && e.Treatment != Left {
			declared = append(declared, e.Path)
		}
	}
	for _, e := range f.entries {
		if e.isNamed && innermost(declared, e.Path) == "" || e.isDeclared && e.Treatment == Left {
			entries = append(entries, *e)
		}
	}
	return entries
}

// Outline returns the outermost entries, each with its one treatment, by name. It leaves out the system's files.
func (f *Footprint) Outline() (entries []Entry) {
	scope := f.scope()
	for _, e := range f.entries {
		shown := Entry{Path: e.Path, Treatment: e.Treatment}
		switch {
		case e.Treatment == Mirrored && scope.Sends(path.Dir(e.Path)), e.Treatment == Made && scope.Sends(e.Path):
		case e.Treatment == Left && (isSystem(e.Path) || !e.isNamed && !e.isWaived && !e.isProvided):
		case e.Treatment == Unsent && f.IsRoot(path.Dir(e.Path)) && e.spellings == nil:
		default:
			if e.Treatment != Made && e.Treatment != Missed {
				shown.Path = e.top
			}
			shown.Path = f.withTilde(shown.Path)
			entries = append(entries, shown)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Path == b.Path })
}

// Travels reports whether the job will see home's version of a file, and not the cluster's own.
func (f *Footprint) Travels(name string) bool {
	// What can be run or searched may be the site's software.
	need := needs.Path{Entered: f.is(f.physical(name), 0o111)}
	if _, top := f.clustersOwn(name, need); top != "" {
		return false
	}
	name = f.physical(name)
	_, top := f.clustersOwn(name, need)
	return top == "" && (f.isInProject(name) || innermost(f.Assumed, name) == "")
}

// Own maps home's paths to the cluster's own, as a login there finds them.
func (f *Footprint) Own() placement.Placement {
	own := placement.Placement{Prefixes: slices.Clone(f.own.Prefixes)}
	for _, name := range slices.Sorted(maps.Keys(f.provided)) {
		own.Prefixes = append(own.Prefixes, placement.Prefix{Home: name, There: f.provided[name]})
	}
	for _, e := range f.entries {
		if e.Treatment != Left || e.isProvided {
			continue
		}
		if mapped, _ := f.own.Map(e.spellings[0]); e.There != mapped {
			own.Prefixes = append(own.Prefixes, placement.Prefix{Home: e.spellings[0], There: e.There})
		}
	}
	return own
}

// Known holds the links and environments that a send need not report.
func (f *Footprint) Known() map[string]bool { return f.known }

// isInProject takes a root that is submitted from for no project.
func (f *Footprint) isInProject(name string) bool {
	return placement.Holds(f.Project, name) && !f.IsRoot(f.Project) || placement.Holds(f.Dir, name)
}

// innermost returns the longest of the folders that holds a name.
func innermost(folders []string, name string) (found string) {
	for _, folder := range folders {
		if len(folder) > len(found) && placement.Holds(folder, name) {
			found = folder
		}
	}
	return found
}

// ownName is the cluster's own name for a path. Its dot-files lie in its real ~, whatever ~ is mapped to.
func (f *Footprint) ownName(name string) string {
	if short := f.withTilde(name); strings.HasPrefix(short, "~/.") {
		return path.Join(f.PeerLogin["HOME"], short[1:])
	}
	there, _ := f.own.Map(name)
	return there
}

// withTilde shortens a name for a message.
func (f *Footprint) withTilde(name string) string {
	for _, home := range []string{f.UserHome, f.home} {
		if rest, inside := placement.Inside(home, name); inside {
			return path.Join("~", rest)
		}
	}
	return name
}

// MayWrite is the Setting's for a real user. All of the system is root's, so root owns only what lies outside it.
func MayWrite(name string) bool {
	return canWrite(name) && (os.Getuid() != 0 || !placement.Holds("/opt", name) && path.Dir(name) != "/")
}
