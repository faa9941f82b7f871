// Package placement says where a job's files and variables are on another cluster. It does no I/O.
package placement

import (
	"path"
	"slices"
	"strings"
	"time"
)

// A Placement is how one job's folders lie on one cluster. Race records hold it, so it is a stored format.
type Placement struct {
	Spool string `json:"spool"`
	// Prefixes maps home's paths to the cluster's.
	Prefixes []Prefix `json:"prefixes,omitempty"`
	// Folders are what is copied. The first is the working folder.
	Folders []Folder `json:"folders"`
	// Tree is nil if the folders lie at their mapped paths, as they do for home's own job.
	Tree *Tree `json:"tree,omitempty"`
	// SpoolsAppends says that no appended stream is written in a mirrored folder. It is for an array's tasks at home,
	// whose streams a fetch could take for plain files before anybody has heard that they have begun.
	SpoolsAppends bool `json:"spools_appends,omitempty"`
	// Software is what has been carried there for the job.
	Software []Carried `json:"software,omitempty"`
	// RequiredPaths are the other paths there that the job names.
	RequiredPaths []string `json:"needs,omitempty"`
	// Reads are the files at home that the job is known to read, and SentAt is when they were sent.
	Reads  []string  `json:"reads,omitempty"`
	SentAt time.Time `json:"sent_at,omitzero"`
	// Uses are patterns, as for path.Match, of the files and whole folders at home that the job may read.
	Uses []string `json:"uses,omitempty"`
	// Modules gives the script's module names their versions.
	Modules map[string]string `json:"modules,omitempty"`
	// Remarks are what the user should know about the copy, if the job runs there.
	Remarks []string `json:"remarks,omitempty"`
}

// A Prefix is a folder at home and its counterpart.
type Prefix struct {
	Home  string `json:"home"`
	There string `json:"there"`
}

// Carried is a copy of home's software. Digest is that of its content at home.
type Carried struct {
	Prefix
	Kind   string `json:"kind"`
	Digest string `json:"digest"`
}

// A Folder is a folder, or a single file, that is mirrored.
type Folder struct {
	Prefix
	Send  bool `json:"send,omitempty"`
	Fetch bool `json:"fetch,omitempty"`
	// Listed says that the federation file names it, so that files that look private go too.
	Listed bool `json:"listed,omitempty"`
	// Shared says that both paths are the same folder, so nothing is copied.
	Shared bool `json:"shared,omitempty"`
	// ID lets results follow the folder if it is renamed at home.
	ID FolderID `json:"id,omitzero"`
	// Scope is set for a folder in a tree, where home is the truth, and for one that is borrowed in part.
	Scope *Scope `json:"scope,omitempty"`
	// Borrowed says that There is the cluster's own copy, which must be the same as home's.
	Borrowed bool `json:"borrowed,omitempty"`
	// Repository is the work tree whose abridged git folder this is.
	Repository string `json:"repository,omitempty"`
}

// A FolderID tells a folder from a later one of the same name. Born is in nanoseconds, or 0.
type FolderID struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born,omitempty"`
}

// WorkFolder is where the spool holds the folders that no mapping covers.
const WorkFolder = "work"

// AttemptFolder returns where the attempt with that name keeps its gate.
func (p Placement) AttemptFolder(name string) string { return path.Join(p.Spool, "attempts", name) }

// Inside returns name relative to folder, if it is the folder or lies in it.
func Inside(folder, name string) (string, bool) {
	if name == folder {
		return ".", true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// Map returns the counterpart of a path at home, by the longest prefix that holds it.
func (p Placement) Map(home string) (string, bool) {
	for _, prefix := range p.longestFirst() {
		if rest, found := Inside(prefix.Home, home); found {
			return path.Join(prefix.There, rest), true
		}
	}
	return home, false
}

// Relink returns what a link with that content must hold on the cluster. Unlike Map, it cleans nothing away.
func (p Placement) Relink(target string) string {
	for _, prefix := range p.longestFirst() {
		if _, found := Inside(prefix.Home, target); found && prefix.Home != "/" {
			return prefix.There + target[len(prefix.Home):]
		}
	}
	return target
}

// Reversed returns a Placement that maps the cluster's paths to home's.
func (p Placement) Reversed() Placement {
	var reversed Placement
	for _, prefix := range p.Prefixes {
		reversed.Prefixes = append(reversed.Prefixes, Prefix{Home: prefix.There, There: prefix.Home})
	}
	return reversed
}

func (p Placement) longestFirst() []Prefix {
	prefixes := slices.Clone(p.Prefixes)
	slices.SortStableFunc(prefixes, func(a, b Prefix) int { return len(b.Home) - len(a.Home) })
	return prefixes
}

// Rewrite replaces each mapped prefix in text where it is a whole path or the start of one.
// It also returns the counterparts that it put in.
func (p Placement) Rewrite(text string) (rewritten string, used []string) {
	prefixes := p.longestFirst()
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		match := -1
		if text[i] == '/' && startsPath(text[:i]) {
			match = slices.IndexFunc(prefixes, func(prefix Prefix) bool {
				rest, found := strings.CutPrefix(text[i:], prefix.Home)
				return found && prefix.Home != "/" && (rest == "" || !IsNameByte(rest[0]))
			})
		}
		if match < 0 {
			out.WriteByte(text[i])
			continue
		}
		prefix := prefixes[match]
		out.WriteString(prefix.There)
		i += len(prefix.Home) - 1
		if prefix.There != prefix.Home {
			used = append(used, prefix.There)
		}
	}
	return out.String(), used
}

// Spelt returns the paths in a text that Rewrite may find, each as far as it is plain.
func Spelt(text string) (paths []string) {
	for i := 0; i < len(text); i++ {
		if start := i; text[i] == '/' && startsPath(text[:i]) {
			for i < len(text) && (text[i] == '/' || IsNameByte(text[i])) {
				i++
			}
			paths = append(paths, text[start:i])
		}
	}
	return paths
}

// startsPath reports whether a slash after this text begins a path: not in /mnt/home or $ROOT/home,
// but in -I/home and ${X:-/home}.
func startsPath(before string) bool {
	n := len(before)
	switch {
	case n == 0 || strings.HasSuffix(before, ":-"):
		return true
	case before[n-1] == ':':
		// In host:/home the path is another machine's, unlike in /bin:/home and $PATH:/home.
		word := before[strings.LastIndexAny(before[:n-1], " \t\n=\"':")+1 : n-1]
		return word == "" || strings.ContainsAny(word, "/$") && !strings.Contains(word, "@") || word[0] == '.'
	case n >= 2 && before[n-2] == '-' && (n == 2 || !IsNameByte(before[n-3])):
		return true
	}
	return !IsNameByte(before[n-1]) && !strings.ContainsRune("})~", rune(before[n-1]))
}

// IsNameByte reports whether a byte is common in the names of files.
func IsNameByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '-' || c == '.' || c == '+' || c == '@' ||
		'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
