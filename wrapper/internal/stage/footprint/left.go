package footprint

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

// This file is about what the job takes from the cluster: software and settings, which are built for each machine, and
// data of which the cluster has the same.

const (
	system mirror.Omission = "is the system's"
	// Software is why the prefix of an installation is left alone.
	Software mirror.Omission = "is installed software"
)

var (
	systemFolders = strings.Fields("/bin /sbin /lib /lib64 /usr /etc /dev /proc /sys /run /snap /nix /cvmfs")
	temporary     = []string{"/tmp", "/var/tmp"}
)

func isSystem(name string) bool { return innermost(systemFolders, name) != "" }

// clustersOwn returns why each cluster has its own version of a name, and the folder of which that is true.
func (f *Footprint) clustersOwn(name string, need needs.Path) (why mirror.Omission, top string) {
	if dot := f.dotEntry(name); dot != "" {
		return mirror.DotFile, dot
	}
	isProgram := need.Role != "" && !f.isColleaguesScript(name, need) || need.Entered
	link := f.firstLink(name)
	isUsers := f.isInArea(name) || link != "" && f.isUsersLink(link)
	area := f.areaOf(f.physical(name))
	isSites := !isUsers && !f.isWritable(f.physical(name)) && (!f.mayWrite(area) || f.isEverybodys(area))
	switch top := f.softwareAt(name); {
	case isSystem(name) && !isUsers:
		return system, name
	case isSites && (isProgram || top != "" || !f.exists(name) || placement.Holds("/var", name)):
		return system, name
	case top != "" && f.isEnvironment(top):
		return mirror.Environment, top
	case top != "":
		return Software, top
	}
	return "", ""
}

// dotEntry returns the dot-file or dot-folder of ~ that holds a name, unless the job's project lies there.
func (f *Footprint) dotEntry(name string) string {
	rest, inside := placement.Inside(f.home, name)
	if !inside || rest == "." || rest[0] != '.' || f.Project != f.home && placement.Holds(f.Project, name) {
		return ""
	}
	first, _, _ := strings.Cut(rest, "/")
	return path.Join(f.home, first)
}

func (f *Footprint) isEnvironment(folder string) bool {
	return f.exists(folder+"/pyvenv.cfg") || f.exists(folder+"/conda-meta")
}

// isIncluded reports whether an ignore file has an environment in the project copied.
func (f *Footprint) isIncluded(environment string) bool {
	name, inside := placement.Inside(f.Project, environment)
	if !inside {
		return false
	}
	why, _ := f.Omits(placement.Folder{Prefix: placement.Prefix{Home: f.Project}}, name)
	return why == ""
}

// softwareAt returns the outermost folder at or above a name that is an environment or the prefix of an installation.
func (f *Footprint) softwareAt(name string) string {
	for _, at := range downTo(name) {
		if !f.isFolder(at) {
			break
		}
		if resolved := f.physical(at); f.IsRoot(resolved) || placement.Holds(resolved, f.Dir) {
			continue
		}
		isPrefix := f.isFolder(at+"/bin") && (f.isFolder(at+"/lib") || f.isFolder(at+"/lib64")) &&
			!f.isInProject(at) && (!f.exists(at+"/.git") || f.exists(at+"/bin/spack")) && !f.isDataIn(at, name)
		if isPrefix || f.isEnvironment(at) && !f.isIncluded(at) {
			return at
		}
	}
	return ""
}

// installed holds the folders that an installation makes in its prefix.
var installed = strings.Fields("bin sbin lib lib32 lib64 libexec include share etc man doc opt var")

// isDataIn tells the data from the software in a folder that has both, as a group's often has.
func (f *Footprint) isDataIn(prefix, name string) bool {
	rest, _ := placement.Inside(prefix, name)
	if first, _, _ := strings.Cut(rest, "/"); rest != "." && !f.isFile(path.Join(prefix, first)) {
		return !slices.Contains(installed, first)
	}
	return f.mayWrite(prefix) && f.areaOf(f.physical(prefix)) == f.physical(prefix) &&
		slices.ContainsFunc(f.list(prefix), func(child fs.DirEntry) bool {
			return child.IsDir() && !slices.Contains(installed, child.Name())
		})
}

// leave has the job use the cluster's own, under the first of its names that the cluster has.
func (f *Footprint) leave(e *Entry) {
	e.Treatment = Left
	names := f.ownNames(e)
	e.There = f.ownName(f.lastSpelling(e))
	if len(names) > 1 {
		if i := slices.IndexFunc(names, f.Peer.Has); i >= 0 {
			e.There = names[i]
		}
	}
	// A dot-file that is neither a program, a credential nor a cache holds settings, and those decide the result.
	isSettings := e.Omitted == mirror.DotFile && e.isNamed && !e.isWaived && e.Need.Role == "" && !e.Need.Optional &&
		!e.Need.Output && f.isFile(f.physical(e.Path)) && f.softwareAt(e.Path) == "" && !isStartUp(e.Path) &&
		!secret.IsFile(e.Path, f.lstat(f.physical(e.Path)).Size())
	if isSettings && !f.borrow(e) {
		f.objectOmitted(e)
	}
	isReplaced := e.Omitted == mirror.DotFile && !e.isWaived && slices.Contains(f.overwritten, f.physical(e.Path))
	if isReplaced && e.Treatment == Left && f.Peer.Has(e.There) && !f.borrow(e) {
		f.objectReplaced(e)
	}
}

// AddClustersOwn has the job use the cluster's own version of a name, which need not exist on this machine.
func (f *Footprint) AddClustersOwn(name string) {
	f.Assumed = append(f.Assumed, name)
	e := &Entry{Path: f.physical(name), Treatment: Left, There: f.ownName(name), spellings: []string{name}}
	e.top, e.isWaived = e.Path, true
	// The rest of an environment goes with its programs.
	if prefix, _, isProgram := strings.Cut(e.Path, "/bin/"); isProgram && !f.IsRoot(prefix) && prefix != f.Dir {
		e.top = prefix
	}
	f.entries = append(f.entries, e)
}

// MayMake reports whether a name that a job makes could be brought to this machine.
func (f *Footprint) MayMake(name string) bool { return f.isInArea(name) || f.isWritable(name) }

// StartUps are the files of ~ that a shell reads by itself.
var StartUps = strings.Fields(".bash_profile .bashrc .profile .zshenv .zprofile .zshrc")

func isStartUp(name string) bool { return slices.Contains(StartUps, path.Base(name)) }

func (f *Footprint) ownNames(e *Entry) (names []string) {
	for _, spelling := range e.spellings {
		names = append(names, f.ownName(spelling))
		if there, isMapped := f.byVariable.Map(spelling); isMapped && e.Treatment == Left {
			names = slices.Insert(names, 0, there)
		}
		if short := f.withTilde(spelling); strings.HasPrefix(short, "~/") && e.Treatment == Left {
			names = append(names, path.Join(f.PeerLogin["HOME"], short[1:]))
		}
	}
	return slices.Compact(names)
}

// borrow has the job use the cluster's copy of an entry, if that is the same.
func (f *Footprint) borrow(e *Entry) bool {
	for _, there := range f.ownNames(e) {
		if f.Peer.IsSame(placement.Folder{Prefix: placement.Prefix{Home: e.Path, There: there}}) {
			e.Treatment, e.There, e.top = Borrowed, there, e.Path
			return true
		}
	}
	return false
}

// borrowReadOnly spares the sending of what the job cannot change. The files of one folder go together, or stay.
func (f *Footprint) borrowReadOnly() {
	groups := map[placement.Prefix][]*Entry{}
	scope := f.scope()
	for _, e := range f.entries {
		isCandidate := e.Treatment == Mirrored && e.spellings != nil && !e.isDeclared && !e.isCompared &&
			!scope.Sends(path.Dir(e.Path)) && !placement.Holds(e.Path, f.Dir) && f.exists(e.Path) &&
			!f.isWritable(e.Path)
		if isCandidate {
			there := f.ownName(f.lastSpelling(e))
			folder := placement.Prefix{Home: path.Dir(e.Path), There: path.Dir(there)}
			if e.isCompared = true; path.Base(there) == path.Base(e.Path) && !f.isFolder(e.Path) {
				groups[folder] = append(groups[folder], e)
			} else {
				f.borrow(e)
			}
		}
	}
	for folder, files := range groups {
		if f.Peer.IsSame(placement.Folder{Prefix: folder, Scope: &placement.Scope{Parts: baseNames(files)}}) {
			for _, e := range files {
				e.Treatment, e.There = Borrowed, path.Join(folder.There, path.Base(e.Path))
			}
		}
	}
}

// lastSpelling returns an entry's name as the user knows it: past the user's own links, but not the site's.
func (f *Footprint) lastSpelling(e *Entry) string {
	for _, spelling := range e.spellings {
		if link := f.firstLink(spelling); link == "" || f.crossed[link] != "" {
			return spelling
		}
	}
	return e.Path
}

func baseNames(entries []*Entry) (names []string) {
	for _, e := range entries {
		names = append(names, path.Base(e.Path))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
