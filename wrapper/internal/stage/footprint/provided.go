package footprint

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"jobrace/wrapper/internal/stage/placement"
)

// This file is about software whose place on the cluster has been chosen for the job.

// TakesSoftware reports whether a folder is one of the user's or a group's that the job would not get otherwise.
func (f *Footprint) TakesSoftware(folder string) bool {
	area := f.areaOf(folder)
	isUsers := !isSystem(folder) && (f.isInArea(folder) || f.mayWrite(area) && !f.isEverybodys(area))
	return isUsers && f.isFree(folder)
}

// isFree reports whether nothing else has settled where the job finds a folder.
func (f *Footprint) isFree(folder string) bool {
	isProjects := f.isInProject(folder) && (!f.isEnvironment(folder) || f.isIncluded(folder))
	return !isProjects && !f.IsRoot(folder) && !placement.Holds(folder, f.Dir) &&
		innermost(f.Assumed, folder) == "" && innermost(f.Listed, folder) == "" &&
		!f.isShared(&Entry{Path: folder, spellings: []string{folder}})
}

// OwnName returns the cluster's own name for a folder that has several at home.
func (f *Footprint) OwnName(names []string) string {
	e := &Entry{Path: names[0], spellings: slices.Clone(names)}
	slices.Reverse(e.spellings)
	f.leave(e)
	return e.There
}

// Provide has the job find a folder of software at a place on the cluster. The first name has no links in it.
func (f *Footprint) Provide(names []string, there string, isCopy bool) {
	treatment := Left
	if isCopy {
		treatment = Carried
	}
	f.entries = slices.DeleteFunc(f.entries, func(e *Entry) bool {
		isRead := (e.Treatment == Mirrored || e.Treatment == Borrowed) && !f.isWritable(e.Path)
		return (e.Treatment == Left || isRead) && !e.isProvided && innermost(names, e.Path) != ""
	})
	f.entries = append(f.entries,
		&Entry{Path: names[0], Treatment: treatment, There: there, top: names[0], isProvided: true})
	for _, name := range names {
		f.provided[name] = there
	}
	f.addWayTo(names, there, isCopy)
}

// addWayTo has the folder above some software lead into the tree, since the job may build the name from it, as with
// $WORK/venv. Above an environment in a conda's envs, that is the folder that holds the conda.
func (f *Footprint) addWayTo(names []string, there string, isCopy bool) {
	for _, name := range names {
		top := cmp.Or(f.softwareAt(path.Dir(name)), name)
		if !f.isEnvironment(top) && !f.isFile(top+"/bin/spack") {
			top = name
		}
		spelling := path.Dir(top)
		above := f.physical(spelling)
		isFound := !isCopy && there == f.ownName(spelling)+name[len(spelling):]
		if isFound || above == "/" || isSystem(above) || f.isInArea(above) || innermost(f.Assumed, above) != "" ||
			!f.mayWrite(above) && !f.mayBeBuilt(name) {
			continue
		}
		f.entries = append(f.entries, &Entry{Path: above, Treatment: Made, top: above, spellings: []string{spelling}})
	}
}

// InTree returns where the last layout has a name in the tree.
func (f *Footprint) InTree(name string) string { return f.last.location(f.inTreeName(name)) }

// inTreeName resolves the links that the tree has too. It has none among the dot-files.
func (f *Footprint) inTreeName(name string) string {
	if short := f.withTilde(name); len(short) > 2 && short[:3] == "~/." {
		return f.home + short[1:]
	}
	return path.Join(f.physical(path.Dir(name)), path.Base(name))
}

// linkProvided leads to the software. A folder on the way that would be a link is opened instead.
func (l *layout) linkProvided() {
	provided := map[string]string{}
	for name, there := range l.provided {
		if name = l.inTreeName(name); !l.isLink(name) || l.isFile(l.physical(name)) || l.dotEntry(name) != "" {
			provided[name] = there
		}
	}
	links := map[string]placement.Link{}
	for _, link := range l.Tree.Links {
		links[link.At] = link
	}
	names := slices.Sorted(maps.Keys(provided))
	for _, name := range names {
		for _, above := range downTo(path.Dir(name)) {
			to := l.there(above)
			if outer := innermost(names, above); outer != "" {
				to = provided[outer] + above[len(outer):]
			} else if l.dotEntry(above) != "" {
				to = l.ownName(above)
			} else if to == l.location(above) || !l.Peer.Has(to) {
				continue
			}
			links[l.location(above)] = placement.Link{At: l.location(above), To: to, Opens: true}
		}
		// A later job may need an environment in a conda's envs, and no link can become a folder under a running one.
		holdsOthers := l.isFile(name + "/etc/profile.d/conda.sh")
		links[l.location(name)] = placement.Link{At: l.location(name), To: provided[name], Opens: holdsOthers}
	}
	l.Tree.Links = nil
	for _, at := range slices.Sorted(maps.Keys(links)) {
		l.Tree.Links = append(l.Tree.Links, links[at])
	}
}
