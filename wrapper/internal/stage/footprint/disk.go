package footprint

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// mostListed bounds the names that are read of one folder.
const mostListed = 5000

// A disk remembers what it has seen of home's files.
type disk struct {
	infos    map[string]fs.FileInfo
	listings map[string][]fs.DirEntry
	resolved map[string]string
	mayWrite func(string) bool
}

func newDisk(mayWrite func(string) bool) disk {
	return disk{
		infos: map[string]fs.FileInfo{}, listings: map[string][]fs.DirEntry{}, resolved: map[string]string{},
		mayWrite: mayWrite,
	}
}

func canWrite(name string) bool { return unix.Access(name, unix.W_OK) == nil }

// lstat returns nil for what cannot be examined.
func (d disk) lstat(name string) fs.FileInfo {
	info, known := d.infos[name]
	if !known {
		info, _ = os.Lstat(name)
		d.infos[name] = info
	}
	return info
}

func (d disk) is(name string, kind fs.FileMode) bool {
	return d.exists(name) && d.lstat(name).Mode()&kind != 0
}

func (d disk) exists(name string) bool { return d.lstat(name) != nil }

func (d disk) isLink(name string) bool { return d.is(name, fs.ModeSymlink) }

// isFolder follows a link.
func (d disk) isFolder(name string) bool { return d.is(name+"/.", fs.ModeDir) }

func (d disk) isFile(name string) bool { return d.exists(name) && d.lstat(name).Mode().IsRegular() }

// isEverybodys reports whether a folder is like /tmp.
func (d disk) isEverybodys(name string) bool { return d.is(name, fs.ModeSticky) && d.is(name, 0o002) }

func (d disk) device(name string) any { return d.lstat(name).Sys().(*syscall.Stat_t).Dev }

// nearest returns the name if it exists, or else the first folder above it that does.
func (d disk) nearest(name string) string {
	for !d.exists(name) && name != "/" {
		name = path.Dir(name)
	}
	return name
}

// isWritable goes by the folder of a link, and of what does not exist.
func (d disk) isWritable(name string) bool {
	if d.isLink(name) {
		name = path.Dir(name)
	}
	return d.mayWrite(d.nearest(name))
}

func (d disk) list(folder string) []fs.DirEntry {
	children, known := d.listings[folder]
	if known {
		return children
	}
	if file, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0); err == nil {
		children, _ = file.ReadDir(mostListed)
		file.Close()
	}
	slices.SortFunc(children, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	d.listings[folder] = children
	return children
}

// firstLink returns the outermost link on the way to a name, the name included.
func (d disk) firstLink(name string) string {
	for _, at := range downTo(name) {
		if d.isLink(at) {
			return at
		}
	}
	return ""
}

// downTo returns the folders above a name, but for "/", and then the name.
func downTo(name string) (way []string) {
	for i := 1; i <= len(name) && name != "/"; i++ {
		if i == len(name) || name[i] == '/' {
			way = append(way, name[:i])
		}
	}
	return way
}

// physical resolves the links in as much of a name as exists.
func (d disk) physical(name string) string {
	resolved, known := d.resolved[name]
	if known || !path.IsAbs(name) || name == "/" {
		return cmp.Or(resolved, name)
	}
	resolved = path.Join(d.physical(path.Dir(path.Clean(name))), path.Base(name))
	if d.isLink(resolved) {
		if target, err := filepath.EvalSymlinks(resolved); err == nil {
			resolved = target
		}
	}
	d.resolved[name] = resolved
	return resolved
}
