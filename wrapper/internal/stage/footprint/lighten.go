package footprint

import (
	"path"
	"slices"

	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// fewFiles is how many files directly in a folder of old runs are taken for its own, such as a summary.
const fewFiles = 100

// Lighten makes the footprint smaller, given the heaviest parts of a send that was too large, outermost first.
// It reports whether it could.
func (f *Footprint) Lighten(heavy []string) bool {
	for _, way := range []func(string) bool{f.thin, f.borrowWhole, f.drop} {
		if slices.ContainsFunc(heavy, way) {
			return true
		}
	}
	return false
}

// sent returns the entries that are sent and hold a name, and those among them that are the name.
func (f *Footprint) sent(name string) (holding, exact []*Entry) {
	for _, e := range f.entries {
		if (e.Treatment == Mirrored || e.Treatment == Listed) && placement.Holds(e.Path, name) {
			if holding = append(holding, e); e.Path == name {
				exact = append(exact, e)
			}
		}
	}
	return holding, exact
}

func (f *Footprint) isUnsent(name string) bool {
	return slices.ContainsFunc(f.entries, func(e *Entry) bool { return e.Treatment == Unsent && e.Path == name })
}

// thin leaves out the old runs in a folder that the job only adds to, and a folder that the job has no word for in a
// project that it does not work in.
func (f *Footprint) thin(folder string) bool {
	holding, exact := f.sent(folder)
	if holding == nil || !f.isFolder(folder) || placement.Holds(folder, f.Dir) || f.isUnsent(folder) {
		return false
	}
	isOutput := f.runs[folder] || slices.ContainsFunc(exact, func(e *Entry) bool { return e.Need.Target })
	isNeeded := slices.ContainsFunc(holding, func(e *Entry) bool {
		isWorkplace := e.Path == f.Dir || e.Path == f.Project
		isForRun := f.runs[folder] && e.Need.Target
		return e.Treatment == Listed || !e.isSpare && !isForRun && (!isWorkplace || !isOutput)
	})
	if isNeeded || !isOutput && (exact != nil || f.isMentioned(path.Base(folder))) {
		return false
	}
	f.unsend(folder, exact)
	var files []string
	for _, child := range f.list(folder) {
		name := path.Join(folder, child.Name())
		if f.isMentioned(child.Name()) {
			f.add(name, needs.Path{Optional: true}, want{})
		} else if isOutput && !child.IsDir() {
			files = append(files, name)
		}
	}
	if len(files) > fewFiles {
		files = nil
	}
	for _, name := range files {
		f.add(name, needs.Path{Optional: true, Ambient: true}, want{isSpare: true})
	}
	return true
}

func (f *Footprint) unsend(name string, exact []*Entry) {
	for _, e := range exact {
		e.Treatment = Unsent
	}
	if exact == nil {
		f.entries = append(f.entries, &Entry{Path: name, Treatment: Unsent, top: name})
	}
}

// borrowWhole uses the cluster's copy of something large. The job's code is never borrowed along with it.
func (f *Footprint) borrowWhole(name string) bool {
	holding, exact := f.sent(name)
	isInside := func(e *Entry) bool {
		return placement.Holds(name, e.Path) && (e.isDeclared || e.Treatment == Listed || e.Path == f.Dir)
	}
	if holding == nil || f.isUnsent(name) || slices.ContainsFunc(f.entries, isInside) {
		return false
	}
	whole := &Entry{Path: name, spellings: []string{name}}
	if exact != nil && exact[0].spellings != nil {
		whole.spellings = exact[0].spellings
	}
	if !f.borrow(whole) {
		return false
	}
	for _, e := range f.entries {
		if rest, inside := placement.Inside(name, e.Path); inside && (e.Treatment == Mirrored || e.Treatment == Made) {
			e.Treatment, e.There, e.top = Borrowed, path.Join(whole.There, rest), name
		}
	}
	f.entries = append(f.entries, whole)
	return true
}

// drop leaves out what is in the footprint only in case the job should want it.
func (f *Footprint) drop(name string) bool {
	_, exact := f.sent(name)
	isKept := func(e *Entry) bool {
		return !e.Need.Ambient && (e.Treatment != Listed || e.isNamed || f.isMentioned(path.Base(name)))
	}
	if exact == nil || slices.ContainsFunc(exact, isKept) || f.scope().Sends(path.Dir(name)) {
		return false
	}
	f.unsend(name, exact)
	return true
}
