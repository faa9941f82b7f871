package footprint

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// This file is about software that the user cannot write: the site's outside its modules, a group's or a colleague's.

// boundToSite holds the commands of what is built for one site's scheduler, network or kernel.
var boundToSite = strings.Fields("srun condor_q qsub bsub mpirun mpiexec singularity apptainer")

// IsBoundToSite reports whether a copy of a folder of software could not be trusted to work alike on another cluster.
func (f *Footprint) IsBoundToSite(folder string) bool {
	return !f.isEnvironment(folder) && slices.ContainsFunc(boundToSite, func(command string) bool {
		return f.exists(path.Join(folder, "bin", command)) || f.exists(path.Join(folder, command))
	})
}

// OthersSoftware returns the folder that is to be carried for a name that the job cannot do without, or "".
// The site's stays the cluster's own if it has the name at all, and a person's if it has the same.
func (f *Footprint) OthersSoftware(name string) string {
	top := f.packageOf(name)
	if top == "" || !f.MayTake(top) || !f.isPublic(name) || f.isWritable(f.physical(name)) {
		return ""
	}
	there := f.OwnName([]string{name})
	switch physical := f.physical(name); {
	case !f.Peer.Has(there):
	case !f.isPersons(name):
		return ""
	case f.isEnvironment(top):
	case !f.isFile(physical) || f.Peer.IsSame(placement.Folder{Prefix: placement.Prefix{Home: physical, There: there}}):
		return ""
	}
	return top
}

// MayTake reports whether a folder that is not the user's may stand in for itself on the cluster.
func (f *Footprint) MayTake(top string) bool {
	folder := f.physical(top)
	isWritten := func(e *Entry) bool {
		return e.Treatment != Left && placement.Holds(folder, e.Path) && f.isWritable(e.Path)
	}
	// No name that is built from one of the system's folders leads into the tree.
	rest, isLocal := strings.CutPrefix(folder, "/usr/local/")
	first, _, _ := strings.Cut(rest, "/")
	isLocal = isLocal && !slices.Contains(installed, first) && !f.mayBeBuilt(top)
	return (!isSystem(folder) || isLocal) && path.Dir(top) != "/" && !f.isEverybodys(folder) && f.isPublic(top) &&
		!f.IsBoundToSite(top) && f.isFree(folder) && !slices.ContainsFunc(f.entries, isWritten)
}

// packageOf returns the environment that holds a name, else the nearest prefix, else for a program or a person's
// folder its project, what holds its bin, or the folder itself. That is never all of somebody's ~.
func (f *Footprint) packageOf(name string) string {
	var way []string
	for _, at := range slices.Backward(downTo(name)) {
		if f.isSomebodysHome(at) {
			break
		}
		way = append(way, at)
	}
	if i := slices.IndexFunc(way, f.isEnvironment); i >= 0 {
		return way[i]
	}
	isPrefix := func(at string) bool {
		return f.isFolder(at+"/bin") && (f.isFolder(at+"/lib") || f.isFolder(at+"/lib64"))
	}
	if i := slices.IndexFunc(way, isPrefix); i >= 0 && !f.isDataIn(way[i], name) {
		return way[i]
	}
	switch physical := f.physical(name); {
	case len(way) > 1 && f.isFile(physical) && f.is(physical, 0o111):
		way = way[1:]
	case way == nil || !f.isFolder(name) || !f.isPersons(name) || strings.Contains(name, "module"):
		// A copy of module files would lead to nothing.
		return ""
	}
	if i := slices.IndexFunc(way, project.IsMarked); i >= 0 {
		return way[i]
	}
	if i := slices.IndexFunc(way, func(at string) bool { return path.Base(at) == "bin" }); i >= 0 && i+1 < len(way) {
		return way[i+1]
	}
	return way[0]
}

func (f *Footprint) isSomebodysHome(folder string) bool {
	return slices.Contains([]string{"home", "u", "users"}, path.Base(path.Dir(folder))) || f.exists(folder+"/.ssh") ||
		slices.ContainsFunc(StartUps, func(name string) bool { return f.exists(folder + "/" + name) })
}

// isInColleaguesHome reports whether a name lies where no module of the cluster's can stand in for it.
func (f *Footprint) isInColleaguesHome(name string) bool {
	return f.isPersons(name) && slices.ContainsFunc(downTo(name), f.isSomebodysHome)
}

// isPublic reports whether everybody at home may read a name. What a site keeps for some is mostly under a licence.
func (f *Footprint) isPublic(name string) bool {
	physical := f.physical(name)
	isClosed := func(at string) bool { return !f.is(at, 0o001) }
	return f.is(physical, 0o004) && !slices.ContainsFunc(downTo(path.Dir(physical)), isClosed)
}

// isPersons reports whether a name belongs to another user, and not to the system.
func (f *Footprint) isPersons(name string) bool {
	const firstPerson = 1000
	isIt := func(info fs.FileInfo) bool {
		owner := int(info.Sys().(*syscall.Stat_t).Uid)
		return owner >= firstPerson && owner != os.Getuid()
	}
	return f.exists(f.physical(name)) && isIt(f.lstat(f.physical(name)))
}

// isColleaguesScript reports whether a file that the job sources is to be sent like any data.
func (f *Footprint) isColleaguesScript(name string, need needs.Path) bool {
	return need.Role == needs.Sourced && f.isPersons(name) && f.Travels(name) && !f.Peer.Has(f.ownName(name))
}

// IsOnPath reports whether the job inherits a folder's commands, as from a module. The cluster must have those itself.
func (f *Footprint) IsOnPath(folder string) bool {
	return slices.ContainsFunc(filepath.SplitList(f.Env["PATH"]), func(searched string) bool {
		return placement.Holds(f.physical(folder), f.physical(searched))
	})
}

// mayBeBuilt reports whether the job has the start of a name by itself, as it has $WORK of $WORK/venv.
func (f *Footprint) mayBeBuilt(name string) bool {
	begins := func(start string) bool { return len(start) > 1 && len(start) < len(name) && name[:len(start)] == start }
	return slices.ContainsFunc(f.spelt, begins) || slices.ContainsFunc(f.variables, func(v variable) bool {
		return begins(v.value) && f.Code.Names(v.name)
	})
}

// othersTilde matches the start of a name in another user's ~, as far as it is plain.
var othersTilde = regexp.MustCompile(`(?:^|[\s=:])(~[a-z_][\w.-]*)/[-+\w./@]*`)

// spellOutTildes has the script name directly what the tree holds of other users' ~. They may have no account there.
func (l *layout) spellOutTildes() {
	for _, match := range othersTilde.FindAllStringSubmatch(string(l.Job.Script), -1) {
		word := match[0][strings.IndexByte(match[0], '~'):]
		owner, err := user.Lookup(match[1][1:])
		if err != nil || owner.Username == l.Env["USER"] {
			continue
		}
		name := path.Join(owner.HomeDir, word[len(match[1]):])
		there, _ := l.Map(name)
		if there == name {
			continue
		}
		short := placement.Prefix{Home: word, There: there + word[len(strings.TrimRight(word, "/")):]}
		l.Tree.Shortcuts = append(l.Tree.Shortcuts, short)
		if !shell.IsPlain(there) || strings.Contains(l.Tree.Shorten(string(l.Job.Script)), word) {
			l.obstacles = append(l.obstacles,
				fmt.Errorf("the script has %s, which there is not home's; write %s", match[1], owner.HomeDir))
		}
	}
}

// movesWithItsSoftware reports whether a text lies in provided software, and spells out no other path that is mapped.
func (l *layout) movesWithItsSoftware(file string) bool {
	there := l.provided[innermost(slices.Collect(maps.Keys(l.provided)), file)]
	return there != "" && !slices.ContainsFunc(placement.Spelt(string(mirror.Text(file))), func(name string) bool {
		mapped, _ := l.Map(name)
		return mapped != name && !placement.Holds(there, mapped)
	})
}

// NamedCaches returns the folders in ~/.cache that the job names, and for which the cluster's own will not do unseen.
// One that it only points a program to, or writes in, may be any that the cluster has.
func (f *Footprint) NamedCaches(walked []string) (folders []string) {
	for _, e := range f.Named() {
		isCache := e.Treatment == Left && e.top == f.home+"/.cache" && e.Path != e.top && f.isFolder(e.Path)
		isRead := !e.Need.Target && e.Need.Variable == "" && !e.Need.Partial
		if isCache && !e.Need.Optional && !e.Need.Output && !e.isWaived && !slices.Contains(walked, e.spellings[0]) &&
			(isRead || !f.Peer.Has(e.There)) {
			folders = append(folders, e.Path)
		}
	}
	slices.Sort(folders)
	return folders
}
