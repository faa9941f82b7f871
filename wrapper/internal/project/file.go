package project

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/atomicfile"
)

const (
	maxFileSize = 64 << 10
	// trustFolder, in the state folder, holds for each trusted project the digest of its file.
	trustFolder = "trusted"
)

// A File is a project's settings. It comes with a clone, so it is not the user's word until they trust it.
type File struct {
	Path string
	// Powers describe, in the file's order, the settings that count only in a trusted file.
	Powers []federation.Line

	root     string
	settings federation.Project
	digest   string
}

// Read returns the file at a project's root, or nil if there is none. An error names the file, line and cause.
func Read(root string, fed *federation.Federation) (*File, error) {
	f := &File{Path: filepath.Join(root, FileName), root: root}
	if !exists(f.Path) {
		if misnamed := strings.TrimSuffix(f.Path, "aml") + "ml"; exists(misnamed) {
			return nil, fmt.Errorf("%s: rename it to %s", misnamed, FileName)
		}
		return nil, nil
	}
	data, err := smallfile.Read(f.Path, maxFileSize)
	if pathErr, isAboutPath := errors.AsType[*fs.PathError](err); isAboutPath {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	if f.settings, err = fed.ParseProject(f.Path, data); err != nil {
		return nil, err
	}
	f.Powers = slices.Clone(f.settings.Powers)
	digest := sha256.New()
	digest.Write(data)
	for i, entry := range slices.Concat(f.settings.Send, f.settings.Fetch) {
		verb := "sends"
		if i >= len(f.settings.Send) {
			verb = "fetches"
		}
		// A link comes with a clone too, and can be turned elsewhere while the file stays the same.
		target, isOwn := f.leadsTo(entry.Text)
		fmt.Fprintf(digest, "\x00%s", target)
		if entry.Text = verb + " " + entry.Text; target != "" {
			entry.Text += " (" + target + ")"
		}
		if !isOwn {
			f.Powers = append(f.Powers, entry)
		}
	}
	slices.SortStableFunc(f.Powers, func(a, b federation.Line) int { return a.Number - b.Number })
	f.digest = fmt.Sprintf("%x", digest.Sum(nil))
	return f, nil
}

// leadsTo reports whether a path is one of the project's own files. If a link in the project takes it elsewhere,
// target says where. A path with a variable is never its own, since the value may be a secret.
func (f *File) leadsTo(written string) (target string, isOwn bool) {
	fixed, _, hasVariable := strings.Cut(written, "$")
	if hasVariable {
		fixed, _ = filepath.Split(fixed)
	}
	name, err := Absolute(f.root, fixed)
	if err != nil || !holds(f.root, name) {
		// Apply reports a mistake.
		return "", err != nil
	}
	root, reached := physical(f.root), physical(name)
	if !holds(root, reached) {
		return cmp.Or(reached, "a loop of links"), false
	}
	return "", !hasVariable && !slices.Contains(strings.Split(strings.TrimPrefix(reached, root), "/"), ".git")
}

func trustRecord(state, root string) string {
	return filepath.Join(state, trustFolder, fmt.Sprintf("%x", sha256.Sum256([]byte(physical(root)))))
}

// Trust records in the state folder that the user consents to the file as it was read, in this project.
func (f *File) Trust(state string) error {
	if err := os.MkdirAll(filepath.Join(state, trustFolder), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(trustRecord(state, f.root), []byte(f.digest))
}

// Distrust undoes Trust.
func Distrust(state, root string) error { return os.RemoveAll(trustRecord(state, root)) }

// Settings are what a job of a project goes by.
type Settings struct {
	// Federation has all that a trusted file says, and of any other its limits and the clusters that it disables.
	Federation federation.Federation
	// Send and Fetch are the absolute paths of a file that is not trusted. They must let no secret go.
	Send, Fetch []string
}

// Apply adds the file to the federation that it was read with. If that needs consent which the state folder does not
// hold, the error says how to give it.
func (f *File) Apply(fed *federation.Federation, state string) (s Settings, err error) {
	recorded, _ := smallfile.Read(trustRecord(state, f.root), maxFileSize)
	isTrusted := string(recorded) == f.digest
	if !isTrusted && len(f.Powers) > 0 {
		since := "is not trusted"
		if len(recorded) > 0 {
			since = "has changed since it was trusted"
		}
		return s, fmt.Errorf("%s:%d: the file %s, and %s; read it, and run `jobrace trust %s`",
			f.Path, f.Powers[0].Number, f.Powers[0].Text, since, shell.Quote(f.root))
	}
	absolute := func(entries []federation.Line) (names []string) {
		for _, entry := range entries {
			name, mistake := Absolute(f.root, entry.Text)
			if mistake != nil && err == nil {
				err = fmt.Errorf("%s:%d: %w", f.Path, entry.Number, mistake)
			}
			names = append(names, name)
		}
		return names
	}
	s = Settings{fed.With(f.settings), absolute(f.settings.Send), absolute(f.settings.Fetch)}
	if isTrusted {
		s.Federation.Send, s.Federation.Fetch = slices.Concat(fed.Send, s.Send), slices.Concat(fed.Fetch, s.Fetch)
		s.Send, s.Fetch = nil, nil
	}
	return s, err
}

// Sends returns the paths under send, as they were written.
func (f *File) Sends() (written []string) {
	for _, entry := range f.settings.Send {
		written = append(written, entry.Text)
	}
	return written
}
