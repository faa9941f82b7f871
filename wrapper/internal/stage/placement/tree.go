package placement

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
)

// TreesFolder is where the spool holds a tree for each project. A tree is laid out as home is, and holds nothing
// that jobrace or a job has not put there.
const TreesFolder = "trees"

// LinkMark begins the content of each link that jobrace makes in a tree, and leaves its meaning as it is.
// A mirror neither copies such a link nor writes through it.
const LinkMark = "/."

// A Tree is how a job finds its way in its project's tree.
type Tree struct {
	// Top stands for home's root folder. Project is the project's folder at home.
	Top     string `json:"top"`
	Project string `json:"project"`
	// Home stands for ~, and OwnHome is the user's real one there. Both are empty if ~ is shared.
	Home    string `json:"home,omitempty"`
	OwnHome string `json:"own_home,omitempty"`
	// Links lead out of the tree, or to its parts on other filesystems.
	Links []Link `json:"links,omitempty"`
	// Entrances lead into it from the paths that the job's folders would have without it, where those are free.
	Entrances []Link `json:"entrances,omitempty"`
	// Variables lead into it. Commands and Imports are the folders in it that the shell and Python must search first.
	Variables []Variable `json:"variables,omitempty"`
	Commands  []string   `json:"commands,omitempty"`
	Imports   []string   `json:"imports,omitempty"`
	// Software holds the shell lines that give the job its environments.
	Software string `json:"software,omitempty"`
	// Shortcuts replace the script's words for a folder that the tree only links to, such as ~/data, since find and tar
	// do not follow a link.
	Shortcuts []Prefix `json:"shortcuts,omitempty"`
	// Profiles stand in for the site's start-up files that the script reads, and set the variables again after them.
	Profiles []Link `json:"profiles,omitempty"`
	// KeepsPath, if it is set, says whether home's /etc/profile keeps the PATH that it finds, as Debian's does not.
	KeepsPath *bool `json:"keeps_path,omitempty"`
	// SpoolsLogs says that the job's output files do not lie plainly in a mirror.
	SpoolsLogs bool `json:"spools_logs,omitempty"`
}

// A Variable names a folder in the tree, where a login on the cluster has Own.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Own   string `json:"own,omitempty"`
}

var treePath = regexp.MustCompile(`/` + TreesFolder + `/[^/]*-[0-9a-f]{8}(/|$)`)

// IsInTree reports whether a path of the cluster lies in some project's tree.
func IsInTree(there string) bool { return treePath.MatchString(there) }

// TopOf returns the top of the tree in which a path of the cluster lies, or "".
func TopOf(there string) string {
	if at := treePath.FindStringIndex(there); at != nil {
		return strings.TrimSuffix(there[:at[1]], "/")
	}
	return ""
}

// Name returns what every path in the tree holds, on whichever filesystem. It is empty for no tree.
func (t *Tree) Name() string {
	if t == nil {
		return ""
	}
	return "/" + TreesFolder + "/" + path.Base(t.Top)
}

// Sets reports whether the tree gives the job a variable.
func (t *Tree) Sets(name string) bool {
	return t != nil && slices.ContainsFunc(t.Variables, func(v Variable) bool { return v.Name == name })
}

// Shorten applies the shortcuts to a script.
func (t *Tree) Shorten(script string) string {
	if t == nil {
		return script
	}
	for _, shortcut := range t.Shortcuts {
		word := regexp.MustCompile(`(^|[\s="':(])` + regexp.QuoteMeta(shortcut.Home) + `($|[\s"';:)])`)
		script = word.ReplaceAllString(script, "${1}"+strings.ReplaceAll(shortcut.There, "$", "$$")+"${2}")
	}
	return script
}

// A site's own module may set $SCRATCH. wrapModule makes the function module lead into the tree again, and
// rewrapModule has that done after each bash has defined the function anew.
const (
	wrapModule = `if [ -n "${BASH-}" ] && jr_module=$(declare -f module) && [[ $jr_module != *JOBRACE_TREE* ]]; then ` +
		`eval "jobrace_$jr_module"; module() { jobrace_module "$@"; set -- $?; eval "$JOBRACE_TREE"; return "$1"; }; ` +
		`export -f module jobrace_module; fi`
	rewrapModule = `for name in BASH_ENV JOBRACE_BASH_ENV; do
  [[ ${!name-} != */init/bash ]] || export JOBRACE_MODULES=${!name} "$name"=%s/.jobrace-modules
done
eval "$JOBRACE_TREE"`
)

// These make the cluster's /etc/profile do with PATH as home's does. Its stand-in notes PATH in jobrace_before.
// A login shell reads the real one, so there only what the tree has put on PATH is known, unless the job has left that
// environment.
const (
	notePath = `export JOBRACE_PATH=${PATH%"$jobrace_path"} JOBRACE_ACTIVE=${CONDA_PREFIX-}${VIRTUAL_ENV-}`
	keepPath = `[ "${CONDA_PREFIX-}${VIRTUAL_ENV-}" != "$JOBRACE_ACTIVE" ] || : "${jobrace_before:=${JOBRACE_PATH%:}}"
case $PATH in *"${jobrace_before-}"*) ;; *) PATH=$jobrace_before:$PATH ;; esac; unset jobrace_before`
	dropPath = `case $PATH in *"$JOBRACE_PATH"*) PATH=${PATH%%"$JOBRACE_PATH"*}${PATH#*"$JOBRACE_PATH"} ;; esac`
)

// Entry returns the shell lines that lead a job into the tree. They do nothing on a node that does not see it.
// JOBRACE_TREE gets commands that do so again for each variable that has gone back to the cluster's own value.
func (t *Tree) Entry() string {
	if t == nil {
		return ""
	}
	var lines, again []string
	variables := t.Variables
	if t.Home != "" {
		variables = append([]Variable{{"HOME", t.Home, t.OwnHome}}, variables...)
	}
	for _, v := range variables {
		export := "export " + shell.Quote(v.Name+"="+v.Value)
		lines = append(lines, export)
		again = append(again, fmt.Sprintf(`[ "${%s-}" != %s ] || %s`, v.Name, shell.Quote(v.Own), export))
	}
	if t.KeepsPath != nil {
		lines = append(lines, "jobrace_path=$PATH")
	}
	if t.Software != "" {
		lines = append(lines, t.Software)
	}
	for _, search := range []Variable{
		{Name: "PATH", Value: strings.Join(t.Commands, ":")}, {Name: "PYTHONPATH", Value: strings.Join(t.Imports, ":")},
	} {
		if search.Value != "" {
			lines = append(lines,
				fmt.Sprintf(`export %s=%s"${%[1]s:+:$%[1]s}"`, search.Name, shell.Quote(search.Value)))
		}
	}
	if t.KeepsPath != nil {
		after := map[bool]string{true: keepPath, false: dropPath}[*t.KeepsPath]
		lines = append(lines, notePath+" JOBRACE_PROFILE="+shell.Quote(after))
	}
	if lines == nil {
		return ""
	}
	if t.Variables != nil {
		again = append(again, wrapModule)
	}
	lines = append(lines, "export JOBRACE_TREE="+shell.Quote(strings.Join(again, "; ")))
	if t.Variables != nil {
		lines = append(lines, fmt.Sprintf(rewrapModule, shell.Quote(t.Top)))
	}
	return fmt.Sprintf("\nif [[ -d %s ]]; then\n%s\nfi", shell.Quote(t.Top), strings.Join(lines, "\n"))
}

// Expects reports whether the job is known to touch a name in its tree.
func (p Placement) Expects(there string) bool {
	return slices.ContainsFunc(p.Folders, func(folder Folder) bool {
		name, inside := Inside(folder.There, there)
		return inside && folder.Scope != nil && !folder.Scope.IsOthers(name) && folder.Scope.Expects(name)
	})
}

// Touches reports whether anything is sent or made at or below a name in the tree.
func (p Placement) Touches(there string, isIgnored func(folder Folder, name string) bool) bool {
	return slices.ContainsFunc(p.Folders, func(folder Folder) bool {
		name, inside := Inside(folder.There, there)
		isBelow := func(other string) bool { return Holds(name, other) }
		return Holds(there, folder.There) || inside && folder.Scope != nil &&
			(folder.Scope.Sends(name) && !isIgnored(folder, name) ||
				slices.ContainsFunc(slices.Concat(folder.Scope.Parts, folder.Scope.Made), isBelow))
	})
}

// A Link is a symbolic link on the cluster. It is made only if what it leads to exists.
type Link struct {
	At string `json:"at"`
	To string `json:"to"`
	// Yields says that whatever has the name already keeps it.
	Yields bool `json:"yields,omitempty"`
	// Opens makes it a folder with a link to each thing in To, so that some of those can lead elsewhere.
	Opens bool `json:"opens,omitempty"`
}

// A Scope is what is sent of a folder in a tree. Whatever a job writes there comes home, sent or not.
// Its names are relative to the folder.
type Scope struct {
	// Parts are sent with all that they hold. They need not exist.
	Parts []string `json:"parts,omitempty"`
	// Forced are the parts that no ignore file stops.
	Forced []string `json:"forced,omitempty"`
	// Made are folders that are sent empty.
	Made []string `json:"made,omitempty"`
	// Unsent lie in the parts, and are left out but for the parts that lie in them.
	Unsent []string `json:"unsent,omitempty"`
	// Others have mirrors of their own, and are neither sent nor fetched with this one.
	Others []string `json:"others,omitempty"`
	// Rewritten are small texts that get the cluster's paths in place of home's.
	Rewritten []string `json:"rewritten,omitempty"`
	// Overwritten are patterns of the files that the job writes afresh, and so has no need to be sent.
	Overwritten []string `json:"overwritten,omitempty"`
}

// Sends reports whether a name lies in what is sent.
func (s *Scope) Sends(name string) bool {
	if s == nil {
		return true
	}
	part := innermost(s.Parts, name)
	return part >= 0 && part > innermost(s.Unsent, name) && !s.IsOthers(name)
}

// Forces reports whether a name lies in a forced part, or on the way to one.
func (s *Scope) Forces(name string) bool {
	return s != nil && slices.ContainsFunc(s.Forced, func(part string) bool {
		return part == "." || Holds(part, name) || Holds(name, part)
	})
}

// Reduced sorts a scope of absolute names, and drops the parts and folders that others cover.
func (s *Scope) Reduced() *Scope {
	for _, names := range []*[]string{&s.Parts, &s.Forced, &s.Made, &s.Unsent} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	isCovered := func(name string) bool {
		for at := path.Dir(name); at != "/"; at = path.Dir(at) {
			if _, isUnsent := slices.BinarySearch(s.Unsent, at); isUnsent {
				break
			}
			if _, isPart := slices.BinarySearch(s.Parts, at); isPart {
				return true
			}
		}
		return false
	}
	// What is both is sent.
	s.Unsent = slices.DeleteFunc(s.Unsent, func(name string) bool { return slices.Contains(s.Parts, name) })
	s.Parts = slices.DeleteFunc(slices.Clone(s.Parts), func(name string) bool {
		return isCovered(name) && !slices.Contains(s.Forced, name)
	})
	return s
}

// Within returns the share of a scope of absolute names that falls to the mirror of a folder.
func (s *Scope) Within(folder string) *Scope {
	within := &Scope{}
	relative := func(names []string) (inside []string) {
		for _, name := range names {
			if rest, found := Inside(folder, name); found && rest != "." && !within.IsOthers(rest) {
				inside = append(inside, rest)
			}
		}
		return inside
	}
	within.Others = relative(s.Others)
	within.Parts, within.Forced, within.Made = relative(s.Parts), relative(s.Forced), relative(s.Made)
	within.Unsent, within.Rewritten = relative(s.Unsent), relative(s.Rewritten)
	within.Overwritten = relative(s.Overwritten)
	if innermost(s.Parts, folder) > innermost(s.Unsent, folder) {
		within.Parts = append([]string{"."}, within.Parts...)
	}
	if innermost(s.Forced, folder) >= 0 {
		within.Forced = []string{"."}
	}
	return within
}

// Overwrites reports whether the job writes a file afresh, if it writes it at all.
func (s *Scope) Overwrites(name string) bool {
	return s != nil && slices.ContainsFunc(s.Overwritten, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || pattern == name
	})
}

// IsOthers reports whether a name belongs to another mirror.
func (s *Scope) IsOthers(name string) bool { return s != nil && innermost(s.Others, name) >= 0 }

// Expects reports whether the job was known to touch a name.
func (s *Scope) Expects(name string) bool {
	return s == nil || max(innermost(s.Parts, name), innermost(s.Unsent, name), innermost(s.Made, name)-1) >= 0
}

// Leads reports whether a folder is on the way to something that the scope names.
func (s *Scope) Leads(folder string) bool {
	isBelow := func(name string) bool { return strings.HasPrefix(name, folder+"/") }
	return s != nil && slices.ContainsFunc(slices.Concat(s.Parts, s.Made, s.Unsent, s.Others), isBelow)
}

// innermost returns the length of the longest of the folders that holds a name: 0 for ".", and -1 if none does.
func innermost(folders []string, name string) int {
	longest := -1
	for _, folder := range folders {
		rest, found := strings.CutPrefix(name, folder)
		switch {
		case folder == ".":
			longest = max(longest, 0)
		case found && (rest == "" || rest[0] == '/'):
			longest = max(longest, len(folder))
		}
	}
	return longest
}

// Holds reports whether name is the folder or lies in it.
func Holds(folder, name string) bool {
	_, inside := Inside(folder, name)
	return inside
}
