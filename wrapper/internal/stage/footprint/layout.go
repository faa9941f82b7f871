package footprint

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

// A layout is a Placement in the making.
type layout struct {
	*Footprint
	placement.Placement
	// whole is the scope of all mirrors together, in home's absolute names.
	whole *placement.Scope
	// main is the tree's top in the spool, and tops holds that of each area. An area lies at its name below its top.
	main string
	tops map[string]string
	// leads holds the cluster's own name for all that the tree only leads to, by its name at home.
	leads     map[string]placement.Link
	obstacles []error
}

// Place lays the footprint out. It also returns all that keeps the job from going there.
func (f *Footprint) Place() (placement.Placement, []error) {
	slices.Sort(f.spelt)
	f.spelt = slices.Compact(f.spelt)
	l := &layout{Footprint: f, whole: f.scope(), tops: map[string]string{}, leads: map[string]placement.Link{}}
	l.Spool = f.Spool
	l.chooseTops()
	l.findLeads()
	l.choosePrefixes()
	l.chooseRewritten()
	l.chooseFolders()
	if f.last = l; l.main != "" {
		l.Tree = &placement.Tree{Top: l.main, Project: f.Project}
		l.linkTree()
		l.linkProvided()
		l.directJob()
		l.cutShort()
	}
	return l.Placement, slices.Concat(f.obstacles, l.obstacles)
}

// scope says what is sent, in home's absolute names.
func (f *Footprint) scope() *placement.Scope {
	s := &placement.Scope{Overwritten: f.overwritten}
	for _, e := range f.entries {
		switch e.Treatment {
		case Mirrored:
			s.Parts = append(s.Parts, e.Path)
			if e.isWanted {
				s.Forced = append(s.Forced, e.Path)
			}
			if !f.exists(e.Path) {
				s.Made = append(s.Made, f.nearest(e.Path))
			}
		case Made:
			s.Made = append(s.Made, e.Path)
		case Unsent, Borrowed:
			s.Unsent = append(s.Unsent, e.top)
		}
	}
	return s.Reduced()
}

var notPlain = regexp.MustCompile(`[^\w.-]+`)

// Key names the project's tree. Folders side by side that nothing marks as projects share one, since they are mostly
// the runs of one sweep, with the same inputs.
func (f *Footprint) Key() string {
	folder := f.Project
	if above := path.Dir(folder); !project.IsMarked(folder) && !f.IsRoot(above) && above != "/" {
		folder = above
	}
	name := notPlain.ReplaceAllString(path.Base(folder), "")
	sum := sha256.Sum256([]byte(f.State + "\x00" + folder + f.Apart))
	return fmt.Sprintf("%.16s-%x", strings.TrimLeft(name, ".-"), sum[:4])
}

// chooseTops puts each area on the filesystem of its counterpart. One that has none goes to scratch, since it may be
// large. The areas around the project lie with it, so that .. leads to them.
func (l *layout) chooseTops() {
	top := func(there string, isProject bool) string {
		return path.Join(l.Peer.Store(there, isProject), placement.TreesFolder, l.Key())
	}
	topOf := func(area string) string {
		there, isMapped := l.own.Map(area)
		if !isMapped {
			there = l.peerValue("SCRATCH")
		}
		return top(there, isMapped && area == l.Project && !l.IsRoot(area))
	}
	var areas []string
	for _, e := range l.entries {
		if e.Treatment == Mirrored || e.Treatment == Made {
			areas = append(areas, l.areaOf(e.Path))
		}
	}
	if areas == nil && len(l.provided) == 0 {
		return
	}
	own := l.areaOf(l.Project)
	l.main = top(l.ownName(l.home), false)
	if placement.Holds(l.home, own) {
		l.main = topOf(own)
	}
	for _, area := range areas {
		switch {
		case l.tops[area] != "":
		case placement.Holds(area, own):
			l.tops[area] = topOf(own)
		default:
			l.tops[area] = topOf(area)
		}
	}
}

// location returns where a name without links lies in the tree.
func (l *layout) location(name string) string {
	for at := name; at != "/"; at = path.Dir(at) {
		if top := l.tops[at]; top != "" {
			return path.Join(top, name)
		}
	}
	return path.Join(l.main, name)
}

// findLeads lists the outermost of what is not in the tree. Nothing that is sent may lie behind a link out of it.
func (l *layout) findLeads() {
	for _, e := range l.entries {
		isOutside := e.Treatment == Left || e.Treatment == Borrowed || e.Treatment == Shared || e.Treatment == Listed
		if !isOutside || e.isProvided || l.dotEntry(e.Path) != "" {
			continue
		}
		rest, _ := placement.Inside(e.top, e.Path)
		there, found := strings.CutSuffix(e.There, strings.TrimSuffix("/"+rest, "/."))
		link := placement.Link{At: e.top, To: there, Yields: e.Omitted == mirror.Environment}
		if !found {
			link.At, link.To = e.Path, e.There
		}
		if !l.holdsSent(link.At) {
			l.leads[link.At] = link
		} else if found && e.Omitted == Software {
			for _, name := range installed {
				if at := path.Join(link.At, name); l.exists(at) && !l.holdsSent(at) {
					l.leads[at] = placement.Link{At: at, To: path.Join(link.To, name)}
				}
			}
		}
	}
	for name := range l.leads {
		for above := path.Dir(name); above != "/"; above = path.Dir(above) {
			if _, isLed := l.leads[above]; isLed {
				delete(l.leads, name)
			}
		}
	}
	provided := slices.Collect(maps.Keys(l.provided))
	maps.DeleteFunc(l.leads, func(name string, _ placement.Link) bool { return innermost(provided, name) != "" })
	l.whole.Unsent = slices.AppendSeq(slices.AppendSeq(l.whole.Unsent, maps.Keys(l.leads)), maps.Keys(l.provided))
}

func (l *layout) holdsSent(folder string) bool {
	isInside := func(name string) bool { return placement.Holds(folder, name) }
	return slices.ContainsFunc(l.whole.Parts, isInside) || slices.ContainsFunc(l.whole.Made, isInside)
}

// there returns the name by which the job reaches a path most directly.
func (l *layout) there(name string) string {
	name = l.physical(name)
	for at := name; at != "/"; at = path.Dir(at) {
		if there := l.provided[at]; there != "" {
			return there + name[len(at):]
		}
		if link, isLed := l.leads[at]; isLed {
			return path.Join(link.To, name[len(at):])
		}
	}
	return l.location(name)
}

// choosePrefixes maps as little as it must into the tree, so that what the job computes elsewhere finds the system.
func (l *layout) choosePrefixes() {
	add := func(home, there string) {
		if !slices.ContainsFunc(l.Prefixes, func(p placement.Prefix) bool { return p.Home == home }) {
			l.Prefixes = append(l.Prefixes, placement.Prefix{Home: home, There: there})
		}
	}
	areas := slices.Sorted(maps.Keys(l.tops))
	var shared []string
	for _, e := range l.entries {
		if e.Treatment == Shared {
			shared = append(shared, e.top)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.provided)) {
		add(name, l.provided[name])
	}
	for _, e := range l.linkedFolders() {
		for _, spelling := range e.spellings {
			add(spelling, e.There)
		}
	}
	for _, prefix := range l.own.Prefixes {
		name := l.physical(prefix.Home)
		if slices.ContainsFunc(areas, func(area string) bool {
			return placement.Holds(area, name) || placement.Holds(name, area)
		}) {
			prefix.There = l.there(name)
		}
		add(prefix.Home, prefix.There)
	}
	for _, area := range areas {
		if l.mayWrite(area) && !l.isEverybodys(area) {
			add(area, l.location(area))
		}
	}
	for _, e := range l.entries {
		for i, spelling := range e.spellings {
			isSent := e.Treatment == Mirrored || e.Treatment == Made || e.Treatment == Unsent
			mapped, _ := l.Map(spelling)
			outermost := l.outermostSpelt(spelling)
			if e.isDeclared && !l.isInArea(spelling) || l.main == "" || innermost(shared, outermost) != "" {
				outermost = spelling
			}
			fromOutermost, _ := l.Map(outermost)
			switch {
			case placement.IsInTree(fromOutermost) || e.Treatment == Missed:
			case isSent || placement.IsInTree(mapped):
				add(outermost, l.there(outermost))
			case i == 0 && mapped != e.There && e.Treatment == Listed:
				add(spelling, e.There)
			}
		}
	}
	for _, name := range []string{l.Job.Dir, l.Job.SubmitDir} {
		if mapped, _ := l.Map(name); name != l.physical(name) && placement.IsInTree(mapped) {
			add(name, l.there(name))
		}
	}
}

// chooseRewritten finds the small texts whose paths are not those of the cluster.
func (l *layout) chooseRewritten() {
	for _, file := range l.spelling {
		switch name := l.physical(file); {
		case mirror.Rewritten(name, l.Prefixes) == nil || l.movesWithItsSoftware(name):
		case l.whole.Sends(name):
			l.whole.Rewritten = append(l.whole.Rewritten, name)
		default:
			l.objectUnrewritten(name)
		}
	}
}

// chooseFolders gives a mirror to the working folder, the project and each area, and then to what lies outside the
// tree.
func (l *layout) chooseFolders() {
	var names []string
	for _, name := range slices.Concat([]string{l.Dir, l.Project}, l.Listed) {
		if l.whole.Sends(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if !l.whole.Sends(l.Dir) {
		shared := placement.Prefix{Home: l.Job.Dir, There: l.entries[0].There}
		l.Folders = append(l.Folders, placement.Folder{Prefix: shared, Send: true, Fetch: true, Shared: true})
	}
	for _, area := range slices.Sorted(maps.Keys(l.tops)) {
		if !slices.Contains(names, area) {
			names = append(names, area)
		}
	}
	divided := *l.whole
	divided.Others = slices.Clone(names)
	for _, repository := range l.repositories {
		divided.Others = append(divided.Others, path.Join(repository.Repository, ".git"))
	}
	for _, name := range names {
		folder := placement.Folder{
			Prefix: placement.Prefix{Home: name, There: l.location(name)}, Scope: divided.Within(name),
			Send: true, Fetch: true, Listed: innermost(l.Listed, name) != "",
		}
		if name == l.Dir || name == l.Project && !l.IsRoot(name) {
			folder.ID = mirror.Identify(name)
		}
		l.Folders = append(l.Folders, folder)
	}
	for _, repository := range l.repositories {
		repository.There = l.location(path.Join(repository.Repository, ".git"))
		l.Folders = append(l.Folders, repository)
	}
	l.chooseOutside()
}

func (l *layout) chooseOutside() {
	add := func(folder placement.Folder) {
		if !slices.ContainsFunc(l.Folders, func(f placement.Folder) bool { return f.Prefix == folder.Prefix }) {
			l.Folders = append(l.Folders, folder)
		}
	}
	files := map[placement.Prefix][]*Entry{}
	for _, e := range l.entries {
		prefix := placement.Prefix{Home: e.Path, There: e.There}
		switch isFile := !l.isFolder(e.Path) && path.Base(e.There) == path.Base(e.Path); {
		case e.Treatment == Left && e.Omitted == mirror.DotFile && e.isNamed && e.Need.Output && !l.isFolder(e.Path):
			// The tree leads only to the dot-files that the cluster has.
			if l.tops[l.home] != "" && !l.Peer.Has(l.ownName(e.top)) {
				prefix.There = l.location(e.Path)
			}
			add(placement.Folder{Prefix: prefix, Fetch: true})
		case e.top != e.Path && e.Omitted != mirror.DotFile:
		case e.Treatment == Listed:
			add(placement.Folder{Prefix: prefix, Send: true, Fetch: l.isWritable(e.Path), Listed: true})
		case e.Treatment == Borrowed && (l.isWritable(e.Path) || !isFile):
			add(placement.Folder{Prefix: prefix, Borrowed: true, Fetch: l.isWritable(e.Path)})
		case e.Treatment == Borrowed:
			folder := placement.Prefix{Home: path.Dir(e.Path), There: path.Dir(e.There)}
			files[folder] = append(files[folder], e)
		}
	}
	for _, folder := range slices.SortedFunc(maps.Keys(files), func(a, b placement.Prefix) int {
		return strings.Compare(a.Home+a.There, b.Home+b.There)
	}) {
		add(placement.Folder{Prefix: folder, Borrowed: true, Scope: &placement.Scope{Parts: baseNames(files[folder])}})
	}
	// A compiled program may have the cluster's own path in it.
	for _, name := range l.Fetched {
		there, isMapped := l.own.Map(name)
		if isMapped && !l.isInProject(l.physical(name)) &&
			!l.Peer.IsShared(placement.Prefix{Home: name, There: there}) {
			add(placement.Folder{Prefix: placement.Prefix{Home: name, There: there}, Fetch: true, Listed: true})
		}
	}
}

// TakesRepository reports whether the job would see a work tree's git folder only if it were sent.
func (f *Footprint) TakesRepository(root string) bool {
	return !f.IsRoot(root) && !f.isShared(&Entry{Path: root, spellings: []string{root}})
}

// AddRepository has a git folder that has been abridged at home stand in for that of a work tree.
func (f *Footprint) AddRepository(root, abridged string) {
	f.repositories = append(f.repositories, placement.Folder{
		Prefix: placement.Prefix{Home: abridged}, Scope: &placement.Scope{Parts: []string{"."}},
		Send: true, Listed: true, Repository: root,
	})
}
