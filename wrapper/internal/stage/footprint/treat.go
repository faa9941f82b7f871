package footprint

import (
	"os"
	"path"
	"slices"
	"strings"

	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// mostLinks is how many links the system follows in one name.
const mostLinks = 40

type seenKey struct {
	name string
	need needs.Path
	want want
}

// add gives a name its treatment, and the links on the way to it theirs.
func (f *Footprint) add(name string, need needs.Path, w want) {
	key := seenKey{name, need, w}
	if f.seen[key] || !path.IsAbs(name) || name == "/" {
		return
	}
	f.seen[key] = true
	e := &Entry{Path: path.Clean(name), Need: need, want: w}
	behindShared := ""
	for {
		e.spellings = append(e.spellings, e.Path)
		e.isWanted = e.isWanted || innermost(f.Wanted, e.Path) != ""
		e.isWaived = e.isWaived || innermost(f.Assumed, e.Path) != ""
		kind, top := f.clustersOwn(e.Path, need)
		if e.isDeclared && !f.isInArea(e.Path) {
			kind, top = "", ""
		}
		link := f.firstLink(e.Path)
		isAbove := placement.Holds(link, top) && (link != top || kind != mirror.DotFile)
		if link == "" || top != "" && (kind == system || !isAbove) {
			e.top, e.Omitted, e.Cause = top, kind, top
			break
		}
		target, err := os.Readlink(link)
		if err != nil || len(e.spellings) > mostLinks {
			return
		}
		if f.cross(link, target) {
			behindShared = link
		}
		rest, _ := placement.Inside(link, e.Path)
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(link), target)
		}
		e.Path = path.Join(target, rest)
	}
	f.entries = append(f.entries, e)
	f.treat(e)
	if e.Treatment == Mirrored && behindShared != "" && e.isNamed {
		f.objectBehindShared(e, behindShared)
	}
}

func (f *Footprint) isUsersLink(link string) bool {
	return f.isInArea(path.Dir(link)) || f.mayWrite(path.Dir(link)) && !isSystem(link)
}

// cross sees to it that a link leads to the same place there. It reports whether that is out of jobrace's hands.
func (f *Footprint) cross(link, target string) (isShared bool) {
	f.known[link] = true
	switch folder := path.Dir(link); {
	case !f.isUsersLink(link):
		f.crossed[link] = f.physical(link)
	case f.isShared(&Entry{Path: folder, spellings: []string{folder}}):
		return true
	case !f.seen[seenKey{name: link, want: want{isWanted: true}}]:
		f.seen[seenKey{name: link, want: want{isWanted: true}}] = true
		f.entries = append(f.entries, &Entry{Path: link, Treatment: Mirrored, top: link, want: want{isWanted: true}})
		f.addText(target)
	}
	return false
}

func (f *Footprint) treat(e *Entry) {
	if listed := f.listedAt(e.Path); listed != nil {
		listed.isNamed = listed.isNamed || e.isNamed || e.isDeclared
		rest, _ := placement.Inside(listed.Path, e.Path)
		e.Treatment, e.top, e.There = Listed, listed.Path, path.Join(listed.There, rest)
		return
	}
	if e.top != "" {
		// A folder that is searched may be done without, as a rule.
		if e.Need.Entered && e.isNamed && e.Omitted == system && f.isInColleaguesHome(e.Path) {
			e.Need.Optional = false
		}
		f.leave(e)
		return
	}
	e.top = e.Path
	switch {
	case f.isShared(e):
		e.Treatment = Shared
	case e.isWaived && !f.isInProject(e.Path) && !placement.Holds(e.Path, f.Dir), f.isCache(e):
		f.leave(e)
	case f.isOmitted(e):
	case f.IsRoot(e.Path) || f.isEverybodys(e.Path) || e.isWaived && !f.isInProject(e.Path):
		f.treatRoot(e)
	case e.Need.Output && e.Need.New == "" && f.isFolder(e.Path) && !e.isDeclared:
		e.Treatment = Made
		f.addMentioned(e.Path)
	default:
		e.Treatment = Mirrored
		f.addSurroundings(e)
	}
}

// isShared asks about as large a folder as it can, so that few questions do for many entries.
func (f *Footprint) isShared(e *Entry) bool {
	folder := f.areaOf(e.Path)
	if f.isInProject(e.Path) && len(f.Project) > len(folder) {
		folder = f.Project
	}
	rest, _ := placement.Inside(folder, e.Path)
	for _, spelling := range slices.Backward(e.spellings) {
		above, found := strings.CutSuffix(spelling, strings.TrimSuffix("/"+rest, "/."))
		if found && f.Peer.IsShared(placement.Prefix{Home: folder, There: f.ownName(above)}) {
			e.There, e.top = f.ownName(spelling), folder
			return true
		}
	}
	return false
}

// isCache reports whether a variable only says where some program keeps what it can make again.
func (f *Footprint) isCache(e *Entry) bool {
	name := e.Need.Variable
	return e.Need.Ambient && !f.isInProject(e.Path) && !f.IsRoot(e.Path) &&
		(strings.Contains(name, "CACHE") || strings.Contains(name, "TMP") || strings.HasSuffix(name, "_HOME"))
}

// isOmitted treats an entry that the mirror's rules leave out.
func (f *Footprint) isOmitted(e *Entry) bool {
	base := innermost([]string{"/", f.Project, f.Dir}, e.Path)
	name, _ := placement.Inside(base, e.Path)
	if name == "." || innermost(f.Listed, e.Path) != "" {
		return false
	}
	why, cause := f.Omits(placement.Folder{Prefix: placement.Prefix{Home: base}}, name)
	if why == "" || why == mirror.Ignored && e.isWanted {
		return false
	}
	e.Omitted, e.Cause = why, path.Join(base, cause)
	isUnread := e.Need.Output || e.Need.Target && e.Path == e.Cause || !f.exists(e.Path)
	switch {
	case e.isWaived || why == mirror.Credential && !f.isInProject(e.Path):
		f.leave(e)
	case why != mirror.Ignored || isUnread && !f.isFolder(f.nearest(e.Path)):
		// The send says which credentials it has withheld.
		e.Treatment = Missed
	case isUnread:
		e.Treatment, e.Path = Made, f.nearest(e.Path)
	case !e.isNamed && !e.isDeclared:
		e.Treatment = Missed
	case !f.borrow(e):
		f.objectOmitted(e)
	}
	return true
}

// treatRoot sends nothing for the naming of a root, since that would be all that the user has.
func (f *Footprint) treatRoot(e *Entry) {
	need := e.Need
	isRead := e.isNamed && !need.Partial && !need.Optional && !need.Entered && !need.Output && !need.Target
	switch {
	case f.isEverybodys(e.Path) && !isRead && !e.isWaived && e.isNamed && !slices.Contains(temporary, e.Path) &&
		!f.Peer.Has(f.ownName(e.Path)):
		// The job only needs somewhere to work, as in a site's /scratch.
		e.Treatment = Made
		f.addMentioned(e.Path)
	case f.isEverybodys(e.Path) && e.Path != f.Dir || !placement.Holds(f.areaOf(e.Path), e.Path):
		f.leave(e)
	case isRead && !e.isWaived:
		f.objectWhole(e)
	default:
		e.Treatment = Made
		if e.isNamed {
			f.addMentioned(e.Path)
		}
	}
}

// addMentioned adds what lies in a folder under a name that the job's code has, which it may well join to the folder's.
func (f *Footprint) addMentioned(folder string) {
	for _, child := range f.list(folder) {
		if f.isMentioned(child.Name()) {
			f.add(path.Join(folder, child.Name()), needs.Path{Optional: true, Ambient: true}, want{isSpare: true})
		}
	}
}

func (f *Footprint) isMentioned(base string) bool {
	return base[0] != '.' && (f.Code.Names(base) || slices.Contains(f.Job.Args, base))
}

// addSurroundings adds what a program finds from an entry without being told: the project of a folder that it works in
// or of its own code, and beside a file those that have its name and another ending, such as an index.
func (f *Footprint) addSurroundings(e *Entry) {
	if !e.isNamed || f.isInProject(e.Path) && !f.IsRoot(f.Dir) {
		return
	}
	folder := e.Path
	if !f.isFolder(folder) {
		folder = path.Dir(folder)
	}
	if (e.Need.Entered || e.Need.Role != "") && f.isFolder(folder) && !f.IsRoot(folder) && !f.isEverybodys(folder) {
		f.add(project.Root(folder, f.home), needs.Path{Optional: true}, want{isSpare: true})
	}
	base := path.Base(e.Path)
	if folder == e.Path || base[0] == '.' || e.Need.Target {
		return
	}
	stem := strings.TrimSuffix(base, path.Ext(base)) + "."
	for _, child := range f.list(folder) {
		if name := child.Name(); name != base && !child.IsDir() && strings.HasPrefix(name, stem) {
			for _, spelling := range e.spellings {
				if path.Base(spelling) == base {
					f.add(path.Join(path.Dir(spelling), name), needs.Path{Optional: true}, want{})
					break
				}
			}
		}
	}
}

// addWorkplace adds a folder that is sent whatever lies above it.
func (f *Footprint) addWorkplace(name string, w want) {
	e := &Entry{Path: f.physical(name), Treatment: Mirrored, want: w, spellings: []string{name, f.physical(name)}}
	e.top = e.Path
	if f.isShared(e) {
		e.Treatment = Shared
	}
	f.entries = append(f.entries, e)
	for _, child := range f.list(e.Path) {
		full := path.Join(e.Path, child.Name())
		switch isVenv := child.IsDir() && f.softwareAt(full) == full; {
		case e.Treatment == Shared || f.dotEntry(full) != "":
		case f.IsRoot(e.Path) && !child.Type().IsRegular() && !f.isMentioned(child.Name()):
			f.known[full] = true
			f.entries = append(f.entries, &Entry{Path: full, Treatment: Unsent, top: full})
		case f.isLink(full) || isVenv:
			f.AddFound([]string{full})
		}
	}
}

// AddFound treats the links and environments that lie in what is sent. The job may use one without naming it.
func (f *Footprint) AddFound(names []string) {
	for _, name := range names {
		f.known[name] = true
		isUsed := path.Dir(name) == f.Dir || f.isMentioned(path.Base(name)) || !f.isInProject(name)
		f.add(name, needs.Path{Optional: true, Ambient: !isUsed}, want{isSpare: !isUsed})
	}
	f.borrowReadOnly()
}

// addListed adds an entry of the federation file's `send`. It serves all projects, and so lies in no tree.
func (f *Footprint) addListed(name string) {
	e := &Entry{Path: f.physical(name), Treatment: Listed, spellings: []string{name}, want: want{isSpare: true}}
	if dot := f.dotEntry(path.Join(f.physical(path.Dir(name)), path.Base(name))); dot != "" && f.isLink(dot) {
		e.Path = path.Join(f.physical(path.Dir(name)), path.Base(name))
	}
	f.Listed = append(f.Listed, e.Path)
	if f.dotEntry(e.Path) == "" && (f.isInProject(e.Path) || placement.Holds(e.Path, f.Project)) {
		f.add(name, needs.Path{Optional: true}, want{isWanted: true, isSpare: true})
		return
	}
	_, isMapped := f.own.Map(name)
	switch e.top, e.There = e.Path, f.ownName(name); {
	case f.Peer.IsShared(placement.Prefix{Home: e.Path, There: e.There}):
		e.Treatment = Shared
	case !isMapped:
		e.There = path.Join(f.Spool, placement.WorkFolder, name)
	}
	f.entries = append(f.entries, e)
}

func (f *Footprint) listedAt(name string) *Entry {
	if innermost(f.Listed, name) == "" {
		return nil
	}
	for _, e := range f.entries {
		if e.Treatment == Listed && e.top == e.Path && placement.Holds(e.Path, name) {
			return e
		}
	}
	return nil
}
