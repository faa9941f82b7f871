// Package testbed drives the testbed script from Go, for the tests, the benchmarks and the fault run.
// It must be run as root, from inside the module.
package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Prefix is where jobrace is installed, as every site sees it.
const Prefix = "/opt/share/jobrace"

// A Bed is one testbed.
type Bed struct {
	Label string
	// Share is the host's name for /opt/share. Up sets it.
	Share string
}

// A Result is what a command left. Status is -1 if it could not be run.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d, stdout %q, stderr %q", r.Status, r.Stdout, r.Stderr)
}

// Err returns nil if the command succeeded.
func (r Result) Err() error {
	if r.Status == 0 {
		return nil
	}
	return fmt.Errorf("%s", r)
}

var moduleRoot = sync.OnceValue(func() string {
	goMod, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod)))
})

// Install builds this source tree into a new folder inside dir, and returns that folder.
func Install(dir string) (string, error) { return InstallFrom(moduleRoot(), dir) }

// InstallFrom is Install for another source tree.
func InstallFrom(source, dir string) (string, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return "", err
	}
	installed := filepath.Join(dir, filepath.Base(Prefix))
	output, err := exec.Command(filepath.Join(source, "install.sh"), "--prefix", installed).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("installing: %w\n%s", err, output)
	}
	return installed, nil
}

// Up starts the sites, and gives them a copy of what Install made.
func (b *Bed) Up(installed string, sites ...string) error {
	if err := b.Do("", append([]string{"up"}, sites...)...).Err(); err != nil {
		return err
	}
	b.Share = strings.TrimSpace(b.Do("", "path").Stdout)
	output, err := exec.Command("cp", "--archive", "--remove-destination", installed, b.Share).CombinedOutput()
	if err != nil {
		return fmt.Errorf("copying the installed tree: %w\n%s", err, output)
	}
	return nil
}

// Do runs a command of the testbed script.
func (b Bed) Do(stdin string, args ...string) Result {
	words := append([]string{filepath.Join(moduleRoot(), "contrib", "testbed", "testbed")}, args...)
	if args[0] == "up" || args[0] == "down" {
		defer ways.Clear()
	} else if args[0] == "on" && len(args) == 3 {
		if way := b.way(args[1]); way != nil {
			words = slices.Concat(way, []string{"-c", args[2]})
		}
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "TESTBED="+b.Label)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ways holds the script's answers to "way", by bed and site. Most of a test's commands would otherwise
// cost less than the script does.
var ways sync.Map

// way returns the words that start a login shell on a site, or nil if the site is not up.
func (b Bed) way(site string) []string {
	key := b.Label + " " + site
	words, known := ways.Load(key)
	if !known {
		r := b.Do("", "way", site)
		if r.Status != 0 {
			return nil
		}
		words = strings.TrimSuffix(r.Stdout, "\x00")
		ways.Store(key, words)
	}
	return strings.Split(words.(string), "\x00")
}
