package needs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// A disk remembers the answers of home's filesystem, which may be slow to give them.
type disk struct {
	infos    map[string]fs.FileInfo
	listings map[string][]string
}

func newDisk() disk { return disk{infos: map[string]fs.FileInfo{}, listings: map[string][]string{}} }

// stat follows links, and returns nil for what does not exist.
func (r *reader) stat(name string) fs.FileInfo {
	info, isKnown := r.infos[name]
	if !isKnown && !strings.ContainsAny(name, markers) && r.afford(lookupEffort+len(name)) {
		info, _ = os.Stat(name)
		r.infos[name] = info
	}
	return info
}

func (r *reader) isFolder(name string) bool {
	info := r.stat(name)
	return info != nil && info.IsDir()
}

func (r *reader) isExecutable(name string) bool {
	info := r.stat(name)
	return info != nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// isLink reports whether the last element of a name is a link.
func (r *reader) isLink(name string) bool {
	_, err := os.Readlink(name)
	return err == nil
}

// nearest returns the path if it is a folder, or else the nearest one above it.
func (r *reader) nearest(name string) string {
	for name != "/" && !r.isFolder(name) {
		name = path.Dir(name)
	}
	return name
}

// names returns a folder's names in order. Of a large one it returns some.
func (r *reader) names(folder string) (names []string, isWhole bool) {
	names, isKnown := r.listings[folder]
	if !isKnown {
		if !r.afford(lookupEffort) {
			return nil, false
		}
		names = namesIn(folder)
		r.listings[folder] = names
		r.afford(4 * len(names))
	}
	return names, len(names) < maxListed
}

// mayHold spares a look at each of many words that are no file's name.
func (r *reader) mayHold(folder, name string) bool {
	first, _, _ := strings.Cut(name, "/")
	names, isWhole := r.names(folder)
	_, isListed := slices.BinarySearch(names, first)
	return isListed || !isWhole && strings.ContainsAny(name, "./")
}

// extensionsOf returns the paths that add a dot and more to a name.
func (r *reader) extensionsOf(name string) (found []string) {
	folder, start := path.Dir(name), path.Base(name)+"."
	names, _ := r.names(folder)
	i, _ := slices.BinarySearch(names, start)
	for ; i < len(names) && strings.HasPrefix(names[i], start) && len(found) < maxMatches; i++ {
		found = append(found, path.Join(folder, names[i]))
	}
	return found
}

// glob returns what a pattern matches in a folder, unless that is much or takes long to find.
func (r *reader) glob(folder, pattern string) (found []string, areFew bool) {
	elements := strings.Split(pattern, "/")
	// A folder stands for all that it holds.
	for len(elements) > 0 && strings.Trim(elements[len(elements)-1], anything) == "" {
		elements = elements[:len(elements)-1]
	}
	found = []string{folder}
	for _, element := range elements {
		var next []string
		for _, above := range found {
			if !strings.Contains(element, anything) {
				next = append(next, path.Join(above, element))
				continue
			}
			names, isWhole := r.names(above)
			// Two wildcards alone are **, which spans folders.
			if !isWhole || element == anything+anything || !r.afford(len(names)) {
				return nil, false
			}
			wanted := strings.ReplaceAll(escaped(element), anything, "*")
			for _, name := range names {
				if matches(wanted, name) {
					next = append(next, path.Join(above, name))
				}
			}
			if len(next) > maxMatches {
				return nil, false
			}
		}
		found = slices.DeleteFunc(next, func(name string) bool { return r.stat(name) == nil })
	}
	return found, true
}

// fold shortens a sorted list of absolute names to maxFolded, by naming folders in place of what they hold.
func (r *reader) fold(names []string) []string {
	if len(names) <= maxFolded {
		return names
	}
	folder := sharedFolder(names)
	// A long list of what is not here is some other machine's, or holds no paths.
	samples := []string{names[0], names[len(names)/2], names[len(names)-1]}
	var groups [][]string
	for rest := names; len(rest) > 0 && len(groups) <= maxFolded; {
		first, _, _ := strings.Cut(strings.TrimPrefix(rest[0][len(folder):], "/"), "/")
		start, n := path.Join(folder, first)+"/", 1
		for first != "" && n < len(rest) && strings.HasPrefix(rest[n], start) {
			n++
		}
		groups, rest = append(groups, rest[:n]), rest[n:]
	}
	if len(groups) > maxFolded {
		if !slices.ContainsFunc(samples, func(name string) bool { return r.stat(name) != nil }) {
			return names[:1]
		}
		return []string{folder}
	}
	var folded, folders []string
	for _, group := range groups {
		group = r.fold(group)
		folded, folders = append(folded, group...), append(folders, sharedFolder(group))
	}
	if len(folded) > maxFolded {
		return folders
	}
	return folded
}

// sharedFolder returns the deepest folder that holds all of a sorted list, or its only name.
func sharedFolder(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return path.Dir(commonStart(names[0], names[len(names)-1]) + "x")
}
