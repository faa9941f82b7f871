package mirror

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/wrapper/internal/placement"
)

const (
	tempPrefix     = ".jobrace-tmp-"
	conflictMarker = ".jobrace-"
)

var (
	// ignoredFolders are skipped wherever they are.
	ignoredFolders = []string{".git", "__pycache__", ".jobrace"}
	// environmentMarkers make the folder that holds them a virtual environment, built for one machine.
	environmentMarkers = []string{"pyvenv.cfg", "conda-meta"}
	credentialPatterns = []string{".env*", "*.pem", "id_*", ".netrc", ".ssh", ".aws", ".gnupg", ".git-credentials"}
	schedulerLog       = regexp.MustCompile(`^slurm-[0-9]+(_[0-9]+)?\.out$`)
)

// rules say which names of one folder are left out, in both directions.
type rules struct {
	// state is the state folder's name within the folder, and userHome that of the user's home, if they are in it.
	state, userHome string
	listed          bool
	only            string
}

func (s *Set) rules(folder string, listed bool, only string) rules {
	within := func(name string) string {
		if relative, inside := placement.Inside(physical(folder), physical(name)); inside {
			return relative
		}
		return ""
	}
	return rules{state: within(s.State), userHome: within(s.UserHome), listed: listed, only: only}
}

func physical(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// ignores judges the last element of name. The caller has judged the folders above it.
func (r rules) ignores(name string) bool {
	if name == r.only {
		return false
	}
	base := filepath.Base(name)
	return name == r.state || slices.Contains(ignoredFolders, base) ||
		strings.Contains(base, conflictMarker) || schedulerLog.MatchString(base) ||
		base[0] == '.' && filepath.Dir(name) == r.userHome || r.hides(name)
}

// hides reports whether name is left out because it looks like a credential.
func (r rules) hides(name string) bool {
	return !r.listed && slices.ContainsFunc(credentialPatterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, filepath.Base(name))
		return matched
	})
}

func isEnvironment(folder string) bool {
	return slices.ContainsFunc(environmentMarkers, func(marker string) bool {
		_, err := os.Lstat(filepath.Join(folder, marker))
		return err == nil
	})
}
