package footprint

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// linkTree joins the tree's parts, and leads out of it to what is the cluster's own.
func (l *layout) linkTree() {
	var links []placement.Link
	for name, link := range l.leads {
		link.At = l.location(name)
		links = append(links, link)
	}
	for name, target := range l.crossed {
		links = append(links, placement.Link{At: l.location(name), To: l.there(target)})
	}
	for _, top := range slices.Compact(append(slices.Sorted(maps.Values(l.tops)), l.main)) {
		for area := range l.tops {
			links = append(links, placement.Link{At: path.Join(top, area), To: l.location(area)})
		}
	}
	// The job builds /scratch/$USER with the name that the user has there.
	ours, theirs := l.Env["USER"], l.PeerLogin["USER"]
	for _, prefix := range l.Prefixes {
		own := path.Join(prefix.Home, ours)
		if ours != theirs && ours != "" && theirs != "" && placement.IsInTree(prefix.There) && l.isFolder(own) {
			links = append(links, placement.Link{At: path.Join(prefix.There, theirs), To: l.there(own), Yields: true})
		}
	}
	slices.SortFunc(links, func(a, b placement.Link) int { return strings.Compare(a.At+"/", b.At+"/") })
	last := ""
	for _, link := range links {
		holdsFolder := slices.ContainsFunc(l.Folders, func(f placement.Folder) bool {
			return placement.Holds(link.At, f.There)
		})
		if !holdsFolder && l.isReached(link.At) && (last == "" || !placement.Holds(last, link.At)) {
			l.Tree.Links, last = append(l.Tree.Links, link), link.At
		}
	}
	if entrance, isMapped := l.own.Map(l.Project); isMapped && l.whole.Sends(l.Project) {
		l.Tree.Entrances = []placement.Link{{At: entrance, To: l.location(l.Project)}}
	}
}

// isReached reports whether any path of the job's can lead to a place in the tree.
func (l *layout) isReached(at string) bool {
	for area, top := range l.tops {
		if strings.HasSuffix(at, path.Base(top)+area) {
			return true
		}
	}
	return slices.ContainsFunc(l.Prefixes, func(p placement.Prefix) bool { return placement.Holds(p.There, at) })
}

var (
	siteProfile = regexp.MustCompile(`^/etc/(profile|bashrc|bash\.bashrc)`)
	ownImports  = regexp.MustCompile(`(?m)^[^#\n]*\bPYTHONPATH=\S*`)
)

// directJob chooses the variables that lead into the tree.
func (l *layout) directJob() {
	tree := l.Tree
	if l.tops[l.home] != "" {
		tree.Home, tree.OwnHome = l.location(l.home), l.PeerLogin["HOME"]
		l.objectTilde()
	}
	direct := func(name, there string) {
		tree.Variables = append(tree.Variables, placement.Variable{Name: name, Value: there, Own: l.PeerLogin[name]})
	}
	isRoot := map[string]bool{}
	for _, v := range l.variables {
		there, _ := l.Map(v.value)
		if isRoot[v.name] = true; placement.IsInTree(there) || l.peerValue(v.name) == "" && l.Code.Names(v.name) {
			direct(v.name, there)
		}
	}
	// The cluster's dot-files may set these again, as home's do.
	for _, pair := range l.Job.Env {
		name, value, _ := strings.Cut(pair, "=")
		there, _ := l.Map(value)
		_, isGiven := l.Cluster.Env[name]
		isLogins := l.Login[name] == value && path.IsAbs(value) && !strings.Contains(value, ":")
		if isLogins && !isRoot[name] && !isGiven && !strings.Contains(l.Cluster.Setup, name) &&
			placement.IsInTree(there) {
			direct(name, there)
		}
	}
	for _, e := range l.entries {
		switch {
		case e.Need.Role == needs.Editable && e.Treatment == Mirrored:
			tree.Imports = append(tree.Imports, l.location(e.Path))
			l.objectOwnImports(e)
		case e.Need.Role == needs.Program && e.Need.Variable == "PATH" && e.Treatment == Mirrored:
			tree.Commands = append(tree.Commands, l.there(path.Dir(e.spellings[0])))
		case e.Need.Role == needs.Sourced && siteProfile.MatchString(e.Path) &&
			(tree.Variables != nil || e.Path == "/etc/profile"):
			tree.Profiles = append(tree.Profiles, placement.Link{At: l.location(e.Path), To: e.There})
			l.Prefixes = append(l.Prefixes, placement.Prefix{Home: e.Path, There: l.location(e.Path)})
		}
	}
	for _, log := range l.logFolders() {
		tree.SpoolsLogs = tree.SpoolsLogs || log != l.physical(log) || !l.isInArea(log) || l.dotEntry(log) != "" ||
			!placement.IsInTree(l.there(log))
	}
}

// linkedFolders returns the folders that the job names whole, and for which the tree has only a link.
func (l *layout) linkedFolders() (folders []*Entry) {
	for _, e := range l.entries {
		link, isLed := l.leads[e.Path]
		isWhole := e.isNamed && !e.Need.Partial && !e.Need.Entered && !e.Need.Output
		if isLed && !link.Yields && isWhole && e.Omitted != system && e.Omitted != Software && l.isFolder(e.Path) {
			folders = append(folders, e)
		}
	}
	return folders
}

// cutShort has the script name such folders directly.
func (l *layout) cutShort() {
	l.spellOutTildes()
	script := string(l.Job.Script)
	for _, e := range l.linkedFolders() {
		if !l.isReached(l.location(e.Path)) {
			continue
		}
		for _, v := range append([]variable{{name: "HOME", value: l.UserHome}}, l.variables...) {
			rest, inside := placement.Inside(v.value, e.spellings[0])
			if !inside || strings.Contains(script, v.name+"=") || !shell.IsPlain(e.There) {
				continue
			}
			starts := []string{"$" + v.name, "${" + v.name + "}"}
			if v.name == "HOME" {
				starts = append(starts, "~")
			}
			for _, start := range starts {
				l.Tree.Shortcuts = append(l.Tree.Shortcuts, placement.Prefix{Home: start + "/" + rest, There: e.There})
			}
		}
		given, _ := l.Rewrite(strings.Join(slices.Concat([]string{script}, l.Job.Args, l.Job.Env), "\n"))
		isDirect := strings.Contains(l.Tree.Shorten(given), e.There) || strings.Contains(given, path.Base(e.Path)+"/")
		if i := slices.IndexFunc(needs.Walkers, l.Code.Names); i >= 0 && !isDirect && !e.Need.Optional {
			l.objectLinked(e, needs.Walkers[i])
		}
	}
}
