package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A stamp tells versions of a file apart without reading it. The zero stamp is a missing file.
type stamp struct {
	Kind  string `json:"kind,omitempty"`
	Size  int64  `json:"size,omitempty"`
	MTime int64  `json:"mtime,omitempty"`
	Mode  uint32 `json:"mode,omitempty"`
	// Target is a link's content in home's terms, and in Go's quoted form so that JSON keeps every byte.
	Target string `json:"target,omitempty"`
}

// Kinds, in find's letters.
const (
	kindFile   = "f"
	kindFolder = "d"
	kindLink   = "l"
	kindOther  = "?"
)

func (s stamp) exists() bool { return s.Kind != "" }

func (s stamp) modified() time.Time { return time.Unix(0, s.MTime) }

func (s stamp) target() string {
	target, _ := strconv.Unquote(s.Target)
	return target
}

// arrivedAs reports whether other is a copy of s, on a filesystem that may keep whole seconds only.
func (s stamp) arrivedAs(other stamp) bool {
	if other.MTime%1e9 == 0 {
		s.MTime -= s.MTime % 1e9
	}
	return s.exists() && s == other
}

func localStamp(name string) stamp { return localEntry(name).stamp }

func localEntry(name string) entry {
	var stat unix.Stat_t
	if unix.Lstat(name, &stat) != nil {
		return entry{}
	}
	return entryOf(name, &stat)
}

func entryOf(name string, stat *unix.Stat_t) entry {
	found := entry{
		stamp: stamp{Kind: kindOther}, inode: stat.Ino,
		mode:     uint32(stat.Mode) & 0o777, //nolint:unconvert // the types differ between systems
		modified: time.Unix(stat.Mtim.Unix()), changed: time.Unix(stat.Ctim.Unix()), linked: stat.Nlink > 1,
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		found.Kind = kindFolder
	case unix.S_IFREG:
		found.stamp = stamp{Kind: kindFile, Size: stat.Size, MTime: stat.Mtim.Nano(), Mode: found.mode}
	case unix.S_IFLNK:
		target, _ := os.Readlink(name)
		found.stamp = stamp{Kind: kindLink, Target: strconv.Quote(target)}
	}
	return found
}

func openEntry(file *os.File) (entry, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return entryOf(file.Name(), &stat), err
}

func localDigest(name string) (string, error) { return digestOfStart(name, math.MaxInt64) }

func digestOfStart(name string, size int64) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, size))
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func setModified(name string, at time.Time) error { return os.Chtimes(name, time.Time{}, at) }

// sameContent compares two files or links at home.
func sameContent(a, b string) bool {
	stampA, stampB := localStamp(a), localStamp(b)
	if stampA.Kind != kindFile || stampB.Kind != kindFile || stampA.Size != stampB.Size {
		return stampA.Kind == kindLink && stampA == stampB
	}
	digestA, errA := localDigest(a)
	digestB, errB := localDigest(b)
	return errA == nil && errB == nil && digestA == digestB
}

// openPlain opens a file that was seen to be regular,
// without hanging on a pipe or following a link that has taken its place.
func openPlain(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}
