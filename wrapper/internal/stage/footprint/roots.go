package footprint

import (
	"maps"
	"path"
	"slices"
	"strings"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// A variable is one by which home's site says where a folder is.
type variable struct {
	name, value string
	// isScratch says that any program may write there.
	isScratch bool
}

// mapRoots adds to the user's mapping the folders that both sites name by the same variable.
func (f *Footprint) mapRoots() {
	f.own.Prefixes = slices.Clone(f.Paths)
	values := maps.Clone(f.Login)
	if values == nil {
		values = map[string]string{}
	}
	for name, value := range f.Env {
		if strings.Contains(name, "SCRATCH") {
			values[name] = value
		}
		there := f.peerValue(name)
		if name != "HOME" && path.IsAbs(value) && path.IsAbs(there) && f.Code.Names(name) && f.isFolder(value) {
			f.byVariable.Prefixes = append(f.byVariable.Prefixes,
				placement.Prefix{Home: path.Clean(value), There: there})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !f.namesRoot(name, values[name]) {
			continue
		}
		v := variable{name: name, value: path.Clean(values[name])}
		isMapped := slices.ContainsFunc(f.own.Prefixes, func(p placement.Prefix) bool { return p.Home == v.value })
		v.isScratch = (isMapped || strings.Contains(name, "SCRATCH")) && f.mayWrite(v.value)
		if f.Env[name] == values[name] && f.isFolder(v.value) {
			f.variables = append(f.variables, v)
		}
		if there := f.peerValue(name); path.IsAbs(there) && !isMapped {
			for _, home := range slices.Compact([]string{v.value, f.physical(v.value)}) {
				f.own.Prefixes = append(f.own.Prefixes, placement.Prefix{Home: home, There: path.Clean(there)})
			}
		}
	}
}

func (f *Footprint) peerValue(name string) string {
	if value, isGiven := f.Cluster.Env[name]; isGiven {
		return value
	}
	return f.PeerLogin[name]
}

// namesRoot leaves out what is a node's own disk, and what lies in ~, which is mapped already.
func (f *Footprint) namesRoot(name, value string) bool {
	isLocal := strings.Contains(name, "TMP") || strings.Contains(name, "LOCAL")
	if !path.IsAbs(value) || !shell.IsName(name) || isLocal || placement.IsHostVariable(name) ||
		placement.IsJobVariable(name, nil) || f.isFile(f.physical(value)) {
		return false
	}
	folder := f.physical(value)
	return folder != "/" && !isSystem(folder) && !slices.Contains(temporary, folder) &&
		!placement.Holds(f.home, folder) && !placement.Holds(folder, f.home)
}

// IsRoot reports whether a folder holds all kinds of things, as ~ and scratch do, and is never walked whole.
func (f *Footprint) IsRoot(folder string) bool {
	isIt := func(v variable) bool { return v.isScratch && f.physical(v.value) == folder }
	return placement.Holds(folder, f.home) || slices.ContainsFunc(f.variables, isIt)
}

// isInArea reports whether a name lies where the job has a tree whatever it names.
func (f *Footprint) isInArea(name string) bool {
	name = f.physical(name)
	holds := func(v variable) bool { return v.isScratch && placement.Holds(f.physical(v.value), name) }
	return f.isInProject(name) || placement.Holds(f.home, name) || slices.ContainsFunc(f.variables, holds)
}

// areaOf returns the folder whose mirror has a name: the outermost that the user can write, on one filesystem and
// within one mapping. Failing that it is the name's own folder.
func (f *Footprint) areaOf(name string) string {
	start := f.nearest(name)
	if !f.isFolder(start) || f.isLink(start) {
		start = path.Dir(start)
	}
	area := ""
	for at := start; at != "/" && f.device(at) == f.device(start) && !f.isEverybodys(at); at = path.Dir(at) {
		if at == f.home || f.mayWrite(at) {
			area = at
		}
		isMapped := slices.ContainsFunc(f.own.Prefixes, func(p placement.Prefix) bool { return p.Home == at })
		if isMapped || f.IsRoot(at) {
			break
		}
	}
	if area == "" {
		return start
	}
	return area
}
