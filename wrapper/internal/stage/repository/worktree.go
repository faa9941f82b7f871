package repository

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const submoduleMode = "160000"

// A workTree is how the files stand to the index and to HEAD, and what follows from that for a copy.
type workTree struct {
	blobs []blob
	// hidden are the tracked names that git in the copy must not look at.
	hidden []string
	// edited are the index's entries for files that differ from them, as update-index reads them.
	edited []string
	nested []string
	gaps   Gaps
}

// A change is a line of git status about a tracked name.
type change struct {
	// staged and unstaged are git's letters, or a dot.
	staged, unstaged byte
	// ids are the name's versions in HEAD and in the index.
	ids []string
}

func (d *draft) readWorkTree(ctx context.Context, travels func(string) bool) (w workTree, err error) {
	changes, untracked, err := d.status(ctx)
	if err != nil {
		return w, err
	}
	listing, err := d.run(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return w, err
	}
	entries := records(listing, "\x00")
	filtered, converted, err := d.driven(ctx, entries)
	if err != nil {
		return w, err
	}
	for _, entry := range entries {
		header, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(header)
		isWatched, mode, id := fields[0] == "H", fields[1], fields[2]
		c, isChanged := changes[name]
		isEdited := isChanged && c.unstaged != '.'
		switch {
		case c.unstaged == 'D':
		case mode == submoduleMode && !isRoot(filepath.Join(d.from.root, name)) && !isEdited:
			w.hidden = append(w.hidden, name)
		case !travels(name):
			if fields[3] == "0" {
				w.hidden = append(w.hidden, name)
			}
			if isEdited {
				w.gaps.add(changedNames|patches, "%s has uncommitted changes and stays home", name)
			} else if mode == submoduleMode {
				w.gaps.add(changedNames|patches, "the submodule %s stays home", name)
			}
		case mode == submoduleMode:
			w.nested = append(w.nested, name)
		case filtered[name] && isEdited:
			w.gaps.add(changedNames|patches, "%s may have changed, which only its filter can tell", name)
		case filtered[name] && fields[3] == "0":
			w.hidden = append(w.hidden, name)
		case isWatched && (c.unstaged == 'M' || c.unstaged == 'T'):
			w.edited = append(w.edited, mode+" "+id+"\t"+name)
		case isWatched && !isChanged:
			w.blobs = append(w.blobs, blob{id: id, name: name})
		}
	}
	w.addChanges(changes, converted, travels)
	for _, name := range untracked {
		name = strings.TrimSuffix(name, "/")
		if !travels(name) {
			w.gaps.add(untrackedNames, "%s is untracked and stays home; list it in .gitignore", name)
		} else if isRoot(filepath.Join(d.from.root, name)) {
			w.nested = append(w.nested, name)
		}
	}
	return w, nil
}

func (w *workTree) addChanges(changes map[string]change, converted map[string]bool, travels func(string) bool) {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		c, needed := changes[name], patches
		if c.staged == 'A' || c.staged == 'D' || c.unstaged == 'A' {
			// Even git status reads these, to find renames.
			needed |= changedNames
		}
		if converted[name] {
			w.gaps.add(patches, "changes to %s are shown by a program that git's settings name", name)
		}
		if !travels(name) {
			w.gaps.add(needed, "%s has uncommitted changes and stays home", name)
			continue
		}
		for _, id := range c.ids {
			w.blobs = append(w.blobs, blob{id: id, name: name, neededFor: needed})
		}
	}
}

// status also brings the draft's index up to date with the files. It starts no git in a submodule.
func (d *draft) status(ctx context.Context) (changes map[string]change, untracked []string, err error) {
	output, err := d.run(ctx, "status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty",
		"--untracked-files=normal")
	changes = map[string]change{}
	for _, line := range records(output, "\x00") {
		// A line has modes from its fourth field on: one for each version, and the file's. The ids follow.
		versions := map[byte]int{'1': 2, 'u': 3}[line[0]]
		if line[0] == '?' {
			untracked = append(untracked, line[2:])
		}
		if versions == 0 {
			continue
		}
		fields := strings.SplitN(line, " ", 5+2*versions)
		c := change{staged: fields[1][0], unstaged: fields[1][1]}
		if line[0] == 'u' {
			c.unstaged = 'U'
		}
		for i := range versions {
			if mode := fields[3+i]; mode != submoduleMode && mode != "000000" {
				c.ids = append(c.ids, fields[4+versions+i])
			}
		}
		changes[fields[len(fields)-1]] = c
	}
	return changes, untracked, err
}

var programKeys = regexp.MustCompile(`^(filter\..+\.(clean|process)|diff\..+\.(textconv|command))$`)

// driven returns the names that git at home reads through a program, such as git-lfs, and those that it shows
// through one.
func (d *draft) driven(ctx context.Context, entries []string) (filtered, converted map[string]bool, err error) {
	drivers := map[string]bool{}
	for _, one := range d.from.settings.matching(programKeys) {
		drivers[one.key[:strings.LastIndexByte(one.key, '.')]] = one.value != ""
	}
	if len(drivers) == 0 {
		return nil, nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		_, names[i], _ = strings.Cut(entry, "\t")
	}
	output, err := d.feed(ctx, terminated(names, "\x00"), "check-attr", "-z", "--stdin", "filter", "diff")
	if err != nil {
		return nil, nil, err
	}
	found := map[string]map[string]bool{"filter": {}, "diff": {}}
	for answer := range slices.Chunk(records(output, "\x00"), 3) {
		if name, attribute, value := answer[0], answer[1], answer[2]; drivers[attribute+"."+value] {
			found[attribute][name] = true
		}
	}
	return found["filter"], found["diff"], nil
}

// addIndex adds home's index, in one file and without its caches.
func (d *draft) addIndex(ctx context.Context, w workTree) error {
	index, err := os.ReadFile(d.path("index"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return d.addPart(indexPart, []any{string(index), w.hidden, w.edited}, func() (Gaps, error) {
		if index == nil {
			return nil, nil
		}
		// Entering a name anew drops its time and size, which an edit within the same second may have kept.
		_, err := d.feed(ctx, terminated(w.edited, "\x00"), "update-index", "-z", "--index-info")
		if err == nil {
			_, err = d.feed(ctx, terminated(w.hidden, "\x00"),
				"update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin")
		}
		d.made = append(d.made, "index")
		return nil, err
	})
}
