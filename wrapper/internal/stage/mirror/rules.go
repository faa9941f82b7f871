package mirror

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

const (
	tempPrefix     = ".jobrace-tmp-"
	conflictMarker = ".jobrace-"
	// asideMarker is in the name of a job's version that has had to make way on the peer.
	// It comes home under that name.
	asideMarker = conflictMarker + "aside-"

	repository    = ".git"
	bytecodeCache = "__pycache__"
)

var (
	// environmentMarkers make the folder that holds them a virtual environment, built for one machine.
	environmentMarkers = []string{"pyvenv.cfg", "conda-meta"}
)

// An Omission says why a name is not copied. It is empty for one that is.
type Omission string

// The omissions.
const (
	Ignored     Omission = "is listed in " + IgnoreFile
	Environment Omission = "is a virtual environment"
	Credential  Omission = "looks like a credential"
	DotFile     Omission = "is a dot-file of ~"
	ByDefault   Omission = "is left out by default"
)

// rules say which names of one folder are left out, in both directions.
type rules struct {
	root string
	// state is the state folder's name within the folder, if it is in it.
	state string
	// userHome is the name of ~ within the folder, if it is the folder or in it.
	userHome string
	listed   bool
	only     string
	// top is the outermost folder whose ignore file counts. patterns caches them by folder.
	top      string
	patterns map[string][]ignorePattern
	// refusal is set once an ignore file has proved too large. It counts as empty, which only a fetch can afford.
	refusal *error
	// isResult reports whether a job has made a repository. isFetch says that the names come from the peer.
	isResult func(folder string) bool
	isFetch  bool
	// takesIgnored says that ignore files only keep names from being sent.
	takesIgnored bool
}

func (s *Set) rules(folder string, listed bool, only string) rules {
	r := rules{
		root: physical(folder), listed: listed, only: only, top: "/",
		patterns: map[string][]ignorePattern{}, refusal: new(error),
	}
	r.isResult = func(string) bool { return false }
	if state, inside := placement.Inside(r.root, physical(s.State)); inside {
		r.state = state
	}
	home := physical(s.UserHome)
	if name, inside := placement.Inside(r.root, home); inside {
		r.userHome = name
	}
	if _, inside := placement.Inside(home, r.root); inside {
		r.top = home
	}
	if listed {
		// A folder that the user lists is wanted, whatever the folders above it say.
		r.top = r.root
	}
	return r
}

func physical(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// omits judges the last element of name. The caller has judged the folders above it.
// isEnvironment is asked only about a folder.
func (r rules) omits(name string, isFolder bool, isEnvironment func(name string) bool) Omission {
	base := filepath.Base(name)
	isOwn := strings.Contains(base, conflictMarker) && (!r.isFetch || !strings.Contains(base, asideMarker))
	switch {
	case engine.IsOwn(r.root + "/" + name):
		return ByDefault
	case name == r.only:
		return ""
	case name == r.state || base == ".jobrace" || isOwn:
		return ByDefault
	case base[0] == '.' && filepath.Dir(name) == r.userHome:
		return DotFile
	case !r.listed && !r.isFetch && isFolder && secret.IsFolder(base):
		return Credential
	}
	switch pattern := r.byIgnoreFiles(name, isFolder); {
	case pattern != nil && !pattern.includes && !r.takesIgnored:
		return Ignored
	case pattern != nil && pattern.includes && pattern.literal:
		// A wildcard, as in the common !*/, is not meant to take in .git.
	case base == bytecodeCache || base == repository && !r.isResult(name):
		return ByDefault
	case isFolder && isEnvironment(name):
		return Environment
	}
	return ""
}

// byIgnoreFiles asks the nearest ignore file first.
func (r rules) byIgnoreFiles(name string, isFolder bool) (decisive *ignorePattern) {
	full := strings.TrimSuffix(r.root, "/") + "/" + name
	for end := len(full); decisive == nil; {
		end = strings.LastIndexByte(full[:end], '/')
		if end < len(strings.TrimSuffix(r.top, "/")) {
			break
		}
		patterns, read := r.patterns[full[:end]]
		if !read {
			var err error
			if patterns, err = readIgnore(full[:end+1] + IgnoreFile); err != nil {
				*r.refusal = err
			}
			r.patterns[full[:end]] = patterns
		}
		decisive = lastMatch(patterns, full[end+1:], isFolder)
	}
	return decisive
}

func (r rules) isEnvironmentAtHome(name string) bool {
	return slices.ContainsFunc(environmentMarkers, func(marker string) bool {
		_, err := os.Lstat(filepath.Join(r.root, name, marker))
		return err == nil
	})
}

// Omits says why a send of the folder leaves out a name in it, and which folder above the name, or the
// name itself, is the cause.
func (s *Set) Omits(folder placement.Folder, name string) (why Omission, cause string) {
	r := s.rules(folder.Home, folder.Listed, ".")
	for part := range strings.SplitSeq(name, "/") {
		cause = filepath.Join(cause, part)
		found := localStamp(filepath.Join(r.root, cause))
		why = r.omits(cause, found.Kind == kindFolder, r.isEnvironmentAtHome)
		if why != "" {
			return why, cause
		}
		if r.isCredential(cause, found) {
			return Credential, cause
		}
	}
	return "", ""
}

// Copies returns a judge of the names below a folder. It says whether a send of the folders leaves the peer with the
// same, or would if home had the name.
func (s *Set) Copies(folders []placement.Folder, below string) func(name string) bool {
	judges := make([]*walker, len(folders))
	for i, folder := range folders {
		e := &exchange{set: s, rules: s.rules(folder.Home, folder.Listed, "."), scope: folder.Scope}
		judges[i] = &walker{exchange: e, visited: map[string]bool{".": true}}
	}
	return func(name string) bool {
		for i, folder := range folders {
			rest, inside := placement.Inside(folder.Home, filepath.Join(below, name))
			switch {
			case !inside || folder.Scope.IsOthers(rest):
			case folder.Borrowed:
				return true
			case folder.Send && folder.Scope.Sends(rest) && judges[i].passes(rest):
				return folder.Scope == nil || !slices.Contains(folder.Scope.Rewritten, rest)
			}
		}
		return false
	}
}

// passes reports whether the rules let a name through, and the folders above it.
func (w *walker) passes(name string) bool {
	verdict, isJudged := w.visited[name]
	if !isJudged {
		found := localStamp(filepath.Join(w.rules.root, name))
		verdict = w.passes(filepath.Dir(name)) && w.omits(name, found.Kind == kindFolder) == "" &&
			!w.set.isCredential(w.rules, name, found)
		w.visited[name] = verdict
	}
	return verdict
}
