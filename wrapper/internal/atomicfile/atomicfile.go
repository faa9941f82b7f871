// Package atomicfile changes files in the two ways that are safe on NFS and Lustre: rename and create.
// It also lets other nodes see such a change.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces a private file's content durably. A reader sees all of the old or all of the new.
func Write(name string, data []byte) error {
	return WriteVia(filepath.Dir(name), name, data)
}

// WriteIf is Write that asks, at the last moment, whether the new content is still wanted.
func WriteIf(name string, data []byte, wanted func() bool) (written bool, err error) {
	return write(filepath.Dir(name), name, data, wanted)
}

// WriteVia is Write with the draft in another folder of the same filesystem. It fails once that has been removed.
func WriteVia(drafts, name string, data []byte) error {
	_, err := write(drafts, name, data, func() bool { return true })
	return err
}

func write(drafts, name string, data []byte, wanted func() bool) (written bool, err error) {
	temp, err := os.CreateTemp(drafts, "."+filepath.Base(name)+".")
	if err != nil {
		return false, err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil && wanted() {
		err = os.Rename(temp.Name(), name)
		written = err == nil
	}
	if !written {
		os.Remove(temp.Name())
		return false, err
	}
	Sync(filepath.Dir(name))
	return true, nil
}

// Decide creates a link once, durably, and returns the content that stands, which may be another's.
// The result of the create is ignored, since over NFS it can report failure after succeeding.
func Decide(name, content string) (string, error) {
	createErr := os.Symlink(content, name)
	standing, err := os.Readlink(name)
	if err != nil {
		return "", errors.Join(createErr, err)
	}
	Sync(filepath.Dir(name))
	return standing, nil
}

// Sync flushes a file or folder, where the filesystem allows that.
func Sync(name string) {
	if file, err := os.Open(name); err == nil {
		_ = file.Sync()
		file.Close()
	}
}

// Revalidate opens a folder, which makes an NFS client forget which names were missing. It returns nil if it cannot.
func Revalidate(dir string) fs.FileInfo {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	info, _ := folder.Stat()
	return info
}
