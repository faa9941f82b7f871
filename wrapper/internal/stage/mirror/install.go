package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"jobrace/wrapper/internal/stage/jobcode"
)

// install puts the peer's version from temp where it belongs: over home's file only if that is as it
// was last exchanged.
func (f *fetch) install(name, temp string) error {
	defer os.Remove(temp)
	folder, err := f.makeFolder(filepath.Dir(name))
	if err != nil {
		return err
	}
	theirs, target := f.changes[name], filepath.Join(folder, filepath.Base(name))
	for {
		ours := localEntry(target)
		var sameAtHome bool
		var r record
		f.locked(func() {
			sameAtHome, _ = f.unchanged(name, ours.stamp, theirs.stamp)
			r = f.manifest.records[name]
		})
		sameAtHome = sameAtHome || f.isSuperseded(name, ours)
		isUnjudged := theirs.Kind == kindFile && ours.Kind == kindFile && !f.rewritten[name] && f.liesInFolders(name)
		if isUnjudged && (!sameAtHome || r.Merge != nil) {
			// Something has appended to it during the download.
			f.tryAgain(name)
			return nil
		}
		m := move{temp: temp, destination: target, replaces: ours}
		areLinks := ours.Kind == kindLink && theirs.Kind == kindLink
		switch {
		case sameContent(target, temp):
			m.isNeedless = true
			if f.isUpdatedTwice(name, ours, r) {
				f.doubled = append(f.doubled, name)
			}
			if sameAtHome && ours.Kind == kindFile {
				_ = finishFile(target, theirs.stamp)
				m.replaces = localEntry(target)
			}
		case f.isPull() && (f.isDatabaseInUse(name) || ours.exists() && (!sameAtHome || ours.Kind == kindFolder)):
			// Only the job's last version is worth a conflict copy.
			f.unexpect(name)
			return nil
		case f.isDatabaseInUse(name):
			database, suffix := splitJournal(target)
			m.destination = conflictName(database, f.job.Label, func(string) bool { return true }) + suffix
			m.isUnsettled = true
		case !ours.exists():
		case areLinks && !sameAtHome && ours.changed.After(theirs.changed.Add(-f.lead)):
			m.isNeedless, m.isUnsettled = true, true
		case areLinks || sameAtHome && ours.Kind != kindFolder:
			m.inPlace = isEditedInPlace(target, ours, theirs, r)
			if f.isEarlyVersion(name, ours, r) {
				break
			}
			if err := f.keep(target, m.inPlace); err != nil {
				return err
			}
		case localStamp(f.set.unfinished(target)).exists() && startsWith(temp, target):
			return nil
		default:
			m.destination = conflictName(target, f.job.Label, func(taken string) bool {
				return sameContent(taken, temp)
			})
			m.isUnsettled = true
		}
		placed, err := f.place(name, target, m)
		if errors.Is(err, fs.ErrPermission) {
			f.barred = append(f.barred, name)
			return nil
		}
		if placed && (m.destination != target || strings.Contains(filepath.Base(name), asideMarker)) {
			f.conflicts = append(f.conflicts, m.destination)
		}
		if err != nil || placed {
			return err
		}
	}
}

// isUpdatedTwice reports whether home has made the same change as the job, to a file that the job changes by what it
// finds there. Two jobs that each add one to a count leave equal files, and one step is lost.
func (f *fetch) isUpdatedTwice(name string, ours entry, r record) bool {
	if ours.Kind != kindFile || ours.stamp == r.Home || ours.Size > largestSummed || r.Got.arrivedAs(ours.stamp) {
		return false
	}
	return f.activeRuns(f.labels...).uses().Updates(name) &&
		sumOf(readAt(filepath.Join(f.Home, name), 0, ours.Size)) != r.Sum
}

// startsWith compares the ends of the shorter file, which tell a log from another.
func startsWith(name, start string) bool {
	size := localStamp(start).Size
	from := max(size-overlap, 0)
	return slices.Equal(readAt(name, from, size-from), readAt(start, from, size-from))
}

// A move is what is to be done with a version that has arrived.
type move struct {
	temp, destination string
	replaces          entry
	// isNeedless says that home keeps what it has,
	// and isUnsettled that the next send is to put that in the peer's place.
	isNeedless, isUnsettled, inPlace bool
}

// isEditedInPlace reports whether the job has rewritten a small text without replacing it, as > does. A job at home may
// have that open to add to it. Programs, and files with other names, are replaced whole, since an inode may also have
// been used again.
func isEditedInPlace(target string, ours, theirs entry, r record) bool {
	const largest = 1 << 20
	isLarge := max(ours.Size, theirs.Size) > largest
	if ours.Kind != kindFile || theirs.Kind != kindFile || r.Inode != theirs.inode || isLarge {
		return false
	}
	isData := ours.mode&0o311 == 0o200 && !jobcode.IsCodeName(target)
	return !ours.linked && isData && !slices.Contains(readAt(target, 0, ours.Size), 0)
}

// place carries out a move and records it, as one step for a send that runs beside it. It does nothing if home's file
// has been edited meanwhile.
func (f *fetch) place(name, target string, m move) (placed bool, err error) {
	theirs, arrived := f.changes[name], localStamp(m.temp)
	var sum string
	if arrived.Kind == kindFile && arrived.Size <= largestSummed {
		sum = sumOf(readAt(m.temp, 0, arrived.Size))
	}
	f.locked(func() {
		if !m.replaces.exists() {
			f.set.naming.Lock()
			defer f.set.naming.Unlock()
		}
		placed = localStamp(target) == m.replaces.stamp
		if !placed {
			return
		}
		if !m.isNeedless && (!m.inPlace || overwrite(m.destination, m.temp) != nil) {
			err = os.Rename(m.temp, m.destination)
		}
		if err != nil {
			return
		}
		done := exchanged(localEntry(target), theirs)
		done.Made, done.Sum = theirs.changed.Unix(), sum
		if !m.isNeedless {
			// A job at home may have written to it already.
			done.Home = arrived
			if now := localStamp(target); arrived.arrivedAs(now) {
				done.Home = now
			}
		}
		if m.isUnsettled {
			done.Home = stamp{}
		}
		f.manifest.noteFetched(name)
		f.manifest.put(name, done)
	})
	if errors.Is(err, syscall.EXDEV) {
		// Another filesystem is mounted inside the folder.
		beside := filepath.Join(filepath.Dir(m.destination), freshStaging())
		defer os.Remove(beside)
		if err = copyFile(m.temp, beside); err == nil {
			m.temp = beside
			return f.place(name, target, m)
		}
	}
	return placed && err == nil, err
}

// overwrite gives a file the content, mode and time of a small one.
func overwrite(name, from string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Truncate(int64(len(content))), file.Close()); err != nil {
		return err
	}
	return finishFile(name, localStamp(from))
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
		folder = conflictName(folder, f.job.Label, isFolder)
		if isFolder(folder) {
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
		r := exchanged(localEntry(folder), theirs)
		r.There, r.Made = r.Home, max(theirs.changed.Unix(), 0)
		f.locked(func() { f.manifest.put(name, r) })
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
