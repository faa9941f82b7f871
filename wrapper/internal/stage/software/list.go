package software

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// mostListers is how many folders are read at once. A job waits at its gate for this, and on a network filesystem
// each file is a round trip.
const mostListers = 8

// A lister stamps the files of one bundle.
type lister struct {
	*Bundle
	most    int
	count   atomic.Int64
	helpers errgroup.Group
}

// A listedFolder holds a folder's files in order, and what is in those that are folders.
type listedFolder struct {
	files  []file
	inside []*listedFolder
}

// list returns at most so many files, in order, with each folder before what it holds.
func (b *Bundle) list(most int) ([]file, error) {
	top, _, err := stampAt(unix.AT_FDCWD, "", b.Home)
	switch {
	case err != nil:
		return nil, err
	case b.Kind == Program:
		top.Name = path.Base(b.Home)
		return []file{top}, nil
	case !top.Mode.IsDir():
		return nil, nil
	}
	l, all := &lister{Bundle: b, most: most}, &listedFolder{}
	l.helpers.SetLimit(mostListers)
	l.helpers.Go(func() error { return l.descend("", all) })
	if err := l.helpers.Wait(); err != nil {
		return nil, err
	}
	return all.appendTo(make([]file, 0, l.count.Load())), nil
}

// descend lists all below a prefix, which is empty or ends in a slash.
func (l *lister) descend(prefix string, into *listedFolder) (err error) {
	if into.files, err = l.stampAll(prefix); err != nil {
		return err
	}
	for _, f := range into.files {
		if !f.Mode.IsDir() {
			continue
		}
		inner := &listedFolder{}
		into.inside = append(into.inside, inner)
		if descend := func() error { return l.descend(f.Name+"/", inner) }; !l.helpers.TryGo(descend) {
			if err := descend(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lister) stampAll(prefix string) ([]file, error) {
	full := l.Home + "/" + prefix
	fd, err := unix.Open(full, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path.Clean(full), Err: err}
	}
	folder := os.NewFile(uintptr(fd), full)
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	files := make([]file, 0, len(names))
	for _, base := range names {
		name := prefix + base
		if l.skips(name) {
			continue
		}
		f, isSpecial, err := stampAt(fd, full, base)
		switch f.Name = name; {
		case err != nil:
			return nil, err
		case isSpecial:
		case l.count.Add(1) > int64(l.most):
			return nil, fmt.Errorf("it has more than %d files", l.most)
		default:
			files = append(files, f)
		}
	}
	return files, nil
}

// stampAt looks a name up in an open folder, which spares the kernel the whole path. prefix is that folder's.
func stampAt(folder int, prefix, name string) (f file, isSpecial bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return f, false, &fs.PathError{Op: "lstat", Path: prefix + name, Err: err}
	}
	switch f.Mode = fs.FileMode(stat.Mode) & fs.ModePerm; stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		f.Size, f.MTime, f.Inode = stat.Size, stat.Mtim.Nano(), stat.Ino
	case unix.S_IFDIR:
		f.Mode |= fs.ModeDir
	case unix.S_IFLNK:
		f.Mode = fs.ModeSymlink
		f.Target, err = os.Readlink(prefix + name)
	default:
		isSpecial = true
	}
	return f, isSpecial, err
}

func (l *listedFolder) appendTo(all []file) []file {
	inside := l.inside
	for _, f := range l.files {
		if all = append(all, f); f.Mode.IsDir() {
			all, inside = inside[0].appendTo(all), inside[1:]
		}
	}
	return all
}
