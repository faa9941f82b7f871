// Package tree finds jobrace's other programs, relative to the running one so that the tree can be moved.
package tree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ShimName is the program behind every shim's link.
const ShimName = "jobrace-shim"

// IsShim reports whether a command is the shim of any installation, or the script that stands before it.
func IsShim(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	return strings.TrimSuffix(filepath.Base(resolved), ".bash") == ShimName
}

// Find returns the path of the named program: from this installation, or else from PATH.
func Find(name string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	for _, dir := range []string{".", "../libexec/jobrace", "../../bin"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), dir, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("there is no program %s, neither with jobrace nor on PATH", name)
	}
	return path, nil
}
