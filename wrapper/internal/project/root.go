// Package project finds the project that holds a folder, and the settings that it brings. The shim links it.
package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// FileName is the file of settings at a project's root.
const FileName = ".jobrace.yaml"

// rootMarks are the names that show a project's root, the surest kind first.
var rootMarks = [][]string{
	{FileName},
	{".git"},
	{
		"pyproject.toml", "setup.py", "pixi.toml", "environment.yml", "Snakefile", "DESCRIPTION", "Project.toml",
		"Cargo.toml", "go.mod",
	},
}

// Root returns the project that holds dir, which is absolute: the nearest folder at or above it with FileName, else
// with .git, else with a build tool's file, else dir. It never climbs to the user's home folder or above it, to /, or
// into a folder that is another user's or sticky.
func Root(dir, userHome string) string {
	folders := upwards(dir, userHome)
	for _, marks := range rootMarks {
		if root, found := nearest(folders, marks...); found {
			return root
		}
	}
	return folders[0]
}

// IsMarked reports whether anything in a folder shows it to be a project's root.
func IsMarked(folder string) bool {
	_, found := nearest([]string{folder}, slices.Concat(rootMarks...)...)
	return found
}

// nearest returns the first folder that holds one of the names.
func nearest(folders []string, names ...string) (string, bool) {
	for _, folder := range folders {
		for _, name := range names {
			if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
				return folder, true
			}
		}
	}
	return "", false
}

// upwards returns dir, and then each folder above it that may be its project's root.
func upwards(dir, userHome string) []string {
	dir = filepath.Clean(dir)
	folders := []string{dir}
	home, _ := os.Stat(userHome)
	realHome, _ := filepath.EvalSymlinks(userHome)
	isHomeOrAbove := func(folder string, info fs.FileInfo) bool {
		return os.SameFile(info, home) || holds(folder, userHome) || holds(folder, realHome)
	}
	if info, _ := os.Stat(dir); isHomeOrAbove(dir, info) {
		return folders
	}
	for folder := filepath.Dir(dir); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		info, err := os.Stat(folder)
		if os.IsNotExist(err) {
			continue
		}
		if err != nil || !isOwn(info) || info.Mode()&fs.ModeSticky != 0 || isHomeOrAbove(folder, info) {
			break
		}
		folders = append(folders, folder)
	}
	return folders
}

func isOwn(info fs.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && int(stat.Uid) == os.Getuid()
}

// holds reports whether path is folder or lies under it, by their names.
func holds(folder, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}
