package installtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/contrib/readme"
)

func TestTheReadmesInstallationFromACloneOutlivesTheCheckout(t *testing.T) {
	in := newInstaller(t)
	source, err := filepath.Abs(repository)
	check(t, err)
	if _, err := os.Stat(filepath.Join(source, ".git")); err != nil {
		t.Skip("this is no git checkout")
	}
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOENV").Output()
	check(t, err)
	lines := readme.Commands(t, "./install.sh")
	lines = slices.Insert(lines, len(lines)-1, "cd && rm -rf checkout")
	// A cloned repository may belong to another user than the one who runs the tests.
	script := `git config --global safe.directory '*'; git clone --quiet "file://$1" ~/checkout; ` +
		`cd ~/checkout` + "\n" + strings.Join(lines, "\n")
	cmd := exec.Command("bash", "-ec", script, "bash", source)
	kept := strings.Split(string(caches), "\n")
	cmd.Env = append(
		cmd.Environ(),
		"HOME="+in.dir,
		"GOCACHE="+kept[0],
		"GOMODCACHE="+kept[1],
		"GOENV="+kept[2],
		"GIT_CONFIG_GLOBAL="+in.path("gitconfig"),
	)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Error(err)
	}
	assertHolds(t, string(output), "The job ran once, on gamma, and its files are back at home.")
}
