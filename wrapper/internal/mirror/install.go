package mirror

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// install renames the peer's version from temp to where it belongs: over home's file only if that is as it
// was last exchanged.
func (f *fetch) install(name, temp string) error {
	defer os.Remove(temp)
	folder, err := f.makeFolder(filepath.Dir(name))
	if err != nil {
		return err
	}
	theirs, target := f.changes[name], filepath.Join(folder, filepath.Base(name))
	for {
		ours := localStamp(target)
		var atHome bool
		f.locked(func() { atHome, _ = f.unchanged(name, ours, theirs.stamp) })
		done := record{Home: localStamp(temp), There: theirs.stamp, Made: theirs.changed.Unix()}
		destination := target
		switch {
		case !ours.exists():
		case atHome && ours.Kind != kindFolder && !sameContent(target, temp):
			if err := f.set.keep(target, f.job.Label, os.Link); err != nil {
				return err
			}
		case atHome && ours.Kind != kindFolder:
		case sameContent(target, temp):
			done.Home, destination = ours, temp
		default:
			destination = conflictName(target, f.job.Label, func(taken string) bool { return sameContent(taken, temp) })
			// The peer's version is safe here, so the next send may put home's in its place.
			done.Home = stamp{}
		}
		// Comparing and keeping may have taken long enough for another edit.
		if placed, err := f.place(name, temp, destination, done, func() bool { return localStamp(target) == ours }); err != nil || placed {
			if placed && !done.Home.exists() {
				f.conflicts = append(f.conflicts, destination)
			}
			return err
		}
	}
}

// place renames and records as one step for a send that runs beside it.
func (f *fetch) place(name, temp, destination string, done record, undisturbed func() bool) (placed bool, err error) {
	f.locked(func() {
		if placed = undisturbed(); placed {
			err = os.Rename(temp, destination)
		}
		if placed && err == nil {
			f.manifest.fetches++
			f.manifest.fetchedAt[name] = f.manifest.fetches
			f.manifest.put(name, done)
		}
	})
	if errors.Is(err, syscall.EXDEV) {
		// Another filesystem is mounted inside the folder.
		beside := filepath.Join(filepath.Dir(destination), freshStaging())
		defer os.Remove(beside)
		if err = copyFile(temp, beside); err == nil {
			return f.place(name, beside, destination, done, undisturbed)
		}
	}
	return placed && err == nil, err
}

// makeFolder returns the real folder at home for one on the peer. Where home has a link or a file
// in the way, that is a conflict copy.
func (f *fetch) makeFolder(name string) (string, error) {
	if name == "." {
		return f.Home, nil
	}
	parent, err := f.makeFolder(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	isFolder := func(full string) bool { return localStamp(full).Kind == kindFolder }
	folder := filepath.Join(parent, filepath.Base(name))
	found := localStamp(folder)
	if found.Kind == kindFolder {
		return folder, nil
	}
	if found.exists() {
		if folder = conflictName(folder, f.job.Label, isFolder); isFolder(folder) {
			return folder, nil
		}
		f.conflicts = append(f.conflicts, folder)
	}
	mode, theirs := os.FileMode(0o777), f.changes[name]
	if theirs.Kind == kindFolder {
		mode = os.FileMode(theirs.mode | 0o700)
	}
	if err := os.Mkdir(folder, mode); err != nil && !isFolder(folder) {
		return "", err
	}
	if info, err := os.Lstat(folder); err == nil && theirs.Kind == kindFolder && info.Mode().Perm() != mode {
		_ = os.Chmod(folder, mode|info.Mode()&os.ModeSetgid)
	}
	if !found.exists() {
		made := stamp{Kind: kindFolder}
		f.locked(func() { f.manifest.put(name, record{Home: made, There: made, Made: max(theirs.changed.Unix(), 0)}) })
	}
	return folder, nil
}

// conflictName returns a name beside full that is free, or whose present holder may be reused.
func conflictName(full, label string, reusable func(string) bool) string {
	const longestName = 255
	folder, base := filepath.Split(full)
	full = folder + base[:min(len(base), max(longestName-len(conflictMarker+label+".999"), 1))]
	name := full + conflictMarker + label
	for n := 2; localStamp(name).exists() && !reusable(name); n++ {
		name = fmt.Sprintf("%s%s%s.%d", full, conflictMarker, label, n)
	}
	return name
}
