package repository

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/stage/secret"
)

const (
	contentsFile   = "jobrace.json"
	userAttributes = "info/user-attributes"
	draftPrefix    = ".draft-"
	maxListSize    = 256 << 20
)

// contents say what an abridged folder was made from.
type contents struct {
	Parts  [partCount]part
	Nested []string
}

// The parts that are costly to make.
const (
	historyPart = iota
	blobsPart
	indexPart
	partCount
)

type part struct {
	// From is a digest of all that the part depends on.
	From  string
	Files []string
	Gaps  Gaps
}

func readContents(to string) (c contents) {
	data, _ := os.ReadFile(filepath.Join(to, contentsFile))
	if json.Unmarshal(data, &c) != nil {
		return contents{}
	}
	return c
}

// A draft is the git folder in which an abridged one is prepared.
type draft struct {
	git
	from    source
	dir, to string
	// contents start as those of the abridged folder.
	contents contents
	// made are the files that are to be published, in order.
	made []string
}

func newDraft(from source, to string) (*draft, error) {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return nil, err
	}
	removeAbandonedDrafts(filepath.Dir(to))
	dir, err := os.MkdirTemp(filepath.Dir(to), draftPrefix)
	if err != nil {
		return nil, err
	}
	d := &draft{git: gitIn(dir, from.root), from: from, dir: dir, to: to, contents: readContents(to)}
	if err := d.fill(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return d, nil
}

func removeAbandonedDrafts(folder string) {
	names, _ := filepath.Glob(filepath.Join(shell.EscapeGlob(folder), draftPrefix+"*"))
	for _, name := range names {
		if info, err := os.Lstat(name); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(name)
		}
	}
}

func (d *draft) fill() error {
	s := d.from
	own := slices.Concat(s.carried(), s.settings.matching(ofThisMachine),
		settings{{"core.attributesfile", d.path(userAttributes)}})
	err := errors.Join(
		d.write("config", own.String()),
		d.write("objects/info/alternates", filepath.Join(s.common, "objects")+"\n"),
		d.write("packed-refs", packed(s.refs)),
		d.add("HEAD", s.head()),
		// Git needs these two folders, and a copy may leave out empty ones.
		d.add("refs/.keep", ""),
		d.add("objects/.keep", ""),
		d.addPatterns("info/exclude", s.userFile("core.excludesfile", "ignore"), s.common+"/info/exclude"),
		d.addPatterns("info/attributes", s.common+"/info/attributes"),
		d.addPatterns(userAttributes, s.userFile("core.attributesfile", "attributes")),
		d.borrow(s.common, "shallow"),
		d.borrow(s.dir, "index"),
	)
	shared, _ := filepath.Glob(filepath.Join(shell.EscapeGlob(s.dir), "sharedindex.*"))
	for _, name := range shared {
		err = errors.Join(err, d.borrow(s.dir, filepath.Base(name)))
	}
	return err
}

func (d *draft) path(name string) string { return filepath.Join(d.dir, name) }

// write makes a file for the draft's own use.
func (d *draft) write(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(d.path(name)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(d.path(name), []byte(content), 0o600)
}

// add makes a file that will be published.
func (d *draft) add(name, content string) error {
	d.made = append(d.made, name)
	return d.write(name, content)
}

// borrow copies a file, if there is one, with its time: git trusts no entry that is as new as its index.
func (d *draft) borrow(folder, name string) error {
	info, err := os.Stat(filepath.Join(folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	data, err := smallfile.Read(filepath.Join(folder, name), maxListSize)
	if err != nil || info == nil {
		return err
	}
	return errors.Join(d.write(name, string(data)), os.Chtimes(d.path(name), time.Time{}, info.ModTime()))
}

// addPatterns joins files of patterns, without their comments. Like git it passes over those it cannot read.
func (d *draft) addPatterns(name string, sources ...string) error {
	var patterns []string
	for _, from := range sources {
		data, _ := smallfile.Read(from, maxListSize)
		if secret.InCode(string(data)) {
			return fmt.Errorf("%s holds what looks like a secret", from)
		}
		for line := range strings.SplitSeq(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
			if line != "" && line[0] != '#' {
				patterns = append(patterns, line)
			}
		}
	}
	if patterns == nil {
		return nil
	}
	return d.add(name, terminated(patterns, "\n"))
}

// addPart calls build, which adds files, unless the abridged folder has the part as made from the same inputs.
func (d *draft) addPart(which int, inputs []any, build func() (Gaps, error)) error {
	digest := sha256.New()
	fmt.Fprintln(digest, inputs...)
	from, old := fmt.Sprintf("%x", digest.Sum(nil)), d.contents.Parts[which]
	isMissing := func(name string) bool { return !exists(filepath.Join(d.to, name)) }
	if old.From == from && !slices.ContainsFunc(old.Files, isMissing) {
		return nil
	}
	before := len(d.made)
	gaps, err := build()
	d.contents.Parts[which] = part{From: from, Files: slices.Clone(d.made[before:]), Gaps: gaps}
	return err
}

// addPack adds exactly these objects. One thread makes the same pack each time.
func (d *draft) addPack(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	const prefix = "objects/pack/pack"
	if err := os.MkdirAll(filepath.Dir(d.path(prefix)), 0o700); err != nil {
		return err
	}
	output, err := d.feed(ctx, terminated(slices.Sorted(slices.Values(ids)), "\n"),
		"pack-objects", "-q", "--threads=1", "--window=0", "--delta-base-offset", d.path(prefix))
	name := prefix + "-" + strings.TrimSpace(output)
	d.made = append(d.made, name+".pack", name+".idx")
	return err
}

// publish brings the abridged folder up to date by renames, so that it can be read meanwhile: objects come before
// the files that name them, and nothing is removed until the end.
func (d *draft) publish(nested []string) error {
	d.contents.Nested = nested
	listing, err := json.Marshal(d.contents)
	// A copy of a file has its time and size, but another inode.
	there := append(d.from.carried(), setting{"core.checkstat", "minimal"}, setting{"core.trustctime", "false"},
		setting{"core.attributesfile", ".git/" + userAttributes})
	if err := errors.Join(err, d.add("config", there.String()), d.add(contentsFile, string(listing))); err != nil {
		return err
	}
	isObject := func(name string) bool { return strings.HasPrefix(name, "objects/") }
	objects := slices.DeleteFunc(slices.Clone(d.made), func(name string) bool { return !isObject(name) })
	wanted := map[string]bool{}
	for _, name := range slices.Concat(objects, slices.DeleteFunc(d.made, isObject)) {
		wanted[name] = true
		if err := replace(d.path(name), filepath.Join(d.to, name)); err != nil {
			// The listing no longer says what the folder holds.
			return errors.Join(err, os.RemoveAll(filepath.Join(d.to, contentsFile)))
		}
	}
	for _, p := range d.contents.Parts {
		maps.Copy(wanted, setOf(p.Files))
	}
	return fs.WalkDir(os.DirFS(d.to), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || wanted[name] {
			return err
		}
		return os.RemoveAll(filepath.Join(d.to, name))
	})
}

// replace renames a file, unless the other has its content already.
func replace(from, to string) error {
	if old, err := os.ReadFile(to); err == nil {
		if fresh, err := os.ReadFile(from); err != nil || slices.Equal(old, fresh) {
			return err
		}
	}
	if err := errors.Join(os.Chmod(from, 0o600), os.MkdirAll(filepath.Dir(to), 0o700)); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func setOf(all []string) map[string]bool {
	set := make(map[string]bool, len(all))
	for _, one := range all {
		set[one] = true
	}
	return set
}
