package mirror

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// This file is for what a job has written on the peer, where every copy is the user's own, and may not write at home.

func mayWrite(name string) bool { return !os.IsPermission(unix.Access(name, unix.W_OK)) }

// isBarred reports whether home's permissions would have kept the job from making a change.
func (f *fetch) isBarred(name string) bool {
	full := filepath.Join(f.Home, name)
	var ours unix.Stat_t
	switch exists := unix.Lstat(full, &ours) == nil; {
	case exists && ours.Mode&unix.S_IFMT == unix.S_IFDIR && f.changes[name].Kind == kindFolder:
		return false
	case exists && ours.Mode&unix.S_IFMT == unix.S_IFREG && mayWrite(full):
		return false
	case exists && int(ours.Uid) != os.Getuid() && f.before[name].Inode == f.changes[name].inode:
		// Somebody else's file has been written to, and not replaced.
		return true
	}
	above := filepath.Dir(full)
	for !localStamp(above).exists() && above != "/" {
		above = filepath.Dir(above)
	}
	return !mayWrite(above)
}

// withoutBarred takes such changes out of those that are to come home.
func (f *fetch) withoutBarred(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		if !f.isBarred(name) {
			return false
		}
		f.barred = append(f.barred, name)
		return true
	})
}

// hideBarred takes them out of a tree, where a later job would take them for home's, unless a job may be using them.
func (f *fetch) hideBarred(ctx context.Context) (err error) {
	if f.barred == nil {
		return nil
	}
	names, kept := slices.Compact(slices.Sorted(slices.Values(f.barred))), f.There
	if f.scope != nil && len(f.activeRuns(f.labels...).here) == 0 {
		if kept, err = f.stow(ctx, names, f.job.Label); err != nil {
			return err
		}
	}
	f.remarks = append(f.remarks,
		firstOf(f.Home, names)+" may not be written at home, so the job's version stayed there, in "+kept)
	return nil
}

// stagingPlace returns the folder in which files wait that are on their way.
func (f *fetch) stagingPlace() string {
	if mayWrite(f.Home) {
		return f.Home
	}
	return f.set.Replaced
}
