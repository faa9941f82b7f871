package mirror

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"jobrace/wrapper/internal/placement"
)

// Above these, a copy would take longer than most queues do. maxWalked bounds the time taken to say so.
const (
	maxBytes  = 1 << 30
	maxFiles  = 50_000
	maxWalked = 4 * maxFiles
)

// A RefusedError says that the folder cannot be sent until the user does something.
type RefusedError struct{ Reason string }

func (e RefusedError) Error() string { return e.Reason }

func tooLarge(folder, what string) error {
	return RefusedError{fmt.Sprintf("%s has more than %s to copy; submit from a smaller folder, or copy it there once yourself", folder, what)}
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

// walk stamps all that is to be mirrored at home.
func (e *exchange) walk(ctx context.Context) (map[string]stamp, error) {
	found := map[string]stamp{}
	root := physical(e.Home)
	err := filepath.WalkDir(filepath.Join(root, e.only), func(full string, entry fs.DirEntry, err error) error {
		name, _ := placement.Inside(root, full)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case os.IsNotExist(err) && name != e.only:
			return nil
		case err != nil:
			return RefusedError{"cannot copy the folder: " + err.Error()}
		case name == ".":
			return nil
		case len(found) >= maxWalked:
			return tooLarge(e.Home, fmt.Sprint(maxFiles, " files"))
		case entry.IsDir() && (e.rules.ignores(name) || isEnvironment(full)):
			return fs.SkipDir
		case e.rules.ignores(name):
			return nil
		}
		if s := localStamp(full); s.exists() && s.Kind != kindOther {
			found[name] = s
		}
		return nil
	})
	return found, err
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
