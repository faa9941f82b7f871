package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"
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

func localStamp(name string) stamp {
	info, err := os.Lstat(name)
	if err != nil {
		return stamp{}
	}
	return stampOf(name, info)
}

func stampOf(name string, info fs.FileInfo) stamp {
	switch {
	case info.IsDir():
		return stamp{Kind: kindFolder}
	case info.Mode().IsRegular():
		return stamp{Kind: kindFile, Size: info.Size(), MTime: info.ModTime().UnixNano(), Mode: uint32(info.Mode().Perm())}
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(name)
		return stamp{Kind: kindLink, Target: strconv.Quote(target)}
	}
	return stamp{Kind: kindOther}
}

func localDigest(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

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

// openPlain opens a file that was seen to be regular, without hanging on a pipe or following a link that has taken its place.
func openPlain(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}
