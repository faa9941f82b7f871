package usertest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// sourcesWith returns the files of wrapper/internal, but for tests, that match.
func sourcesWith(t *testing.T, pattern string) (names []string) {
	const root = "../../wrapper/internal/"
	read, wanted := 0, regexp.MustCompile(pattern)
	err := filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := os.ReadFile(name)
		read++
		if wanted.Match(text) {
			names = append(names, strings.TrimPrefix(name, root))
		}
		return err
	})
	if err != nil || read == 0 {
		t.Fatalf("read %d files: %v", read, err)
	}
	return names
}

func TestOnlyFrontEndsViewsSetUpAndStoredFormatsNameAScheduler(t *testing.T) {
	allowed := regexp.MustCompile(`^(submit/(slurm|condor|remote)/|shim/|machine/|` +
		`cli/(setup/|doctor/|demo.go|logs.go)|store/(store|check|peerjobs|tasks).go)`)
	for _, name := range sourcesWith(t, `job\.(Slurm|HTCondor)\b|"(slurm|htcondor)|"jobrace/shared/(sbatch|condor)"`) {
		if !allowed.MatchString(name) {
			t.Errorf("%s names a scheduler", name)
		}
	}
}

func TestTheJobraceCommandSubmitsNothing(t *testing.T) {
	for _, name := range sourcesWith(t, `internal/(shim|submit/(slurm|condor|remote))\b|submit\.Run\(`) {
		if strings.HasPrefix(name, "cli/") {
			t.Errorf("%s can submit", name)
		}
	}
}
