package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
)

// adopted is the real sbatch, if that has started this process, and then counts wherever PATH leads.
var adopted string

// AdoptCall makes this process stand in for its parent, a real sbatch that has read nothing yet. It gives it that one's
// arguments and variables, which the shell between them would not pass on as they are, and has it die with that one.
func AdoptCall() error {
	parent := os.Getppid()
	if err := followParent(); err != nil {
		return err
	}
	program, programErr := os.Readlink(procFile(parent, "exe"))
	args, argsErr := procList(parent, "cmdline")
	env, envErr := procList(parent, "environ")
	switch err := errors.Join(programErr, argsErr, envErr); {
	case err != nil:
		return err
	// It may have been replaced since it started, or be the loader.
	case !isSameFile(program, procFile(parent, "exe")) || !strings.Contains(filepath.Base(program), "sbatch"):
		return fmt.Errorf("%s is not the sbatch that is running", program)
	case isBelowShim(parent, program):
		return errors.New("a shim further out is already handling the call")
	}
	os.Clearenv()
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if _, isSet := os.LookupEnv(name); !isSet {
			_ = os.Setenv(name, value) // It refuses only an empty name.
		}
	}
	// The agent needs the other commands of this Slurm, and PATH may have none, or another cluster's.
	scontrol := filepath.Join(filepath.Dir(program), "scontrol")
	if _, err := os.Stat(scontrol); err == nil && !isSameFile(scontrol, FindReal("scontrol").Path) {
		store.CommandFolder = filepath.Dir(program)
	}
	os.Args, adopted = args, program
	return nil
}

// isBelowShim looks at the process and its ancestors, since a site's wrapper may have closed the trail.
func isBelowShim(pid int, sbatch string) bool {
	mark := fmt.Sprintf("pos:\t%d\n", trailOffset)
	for depth := 0; pid > 1 && depth <= trailDepth; pid, depth = parentOf(pid), depth+1 {
		// A shim that has become the real command is the child of the sbatch that started it.
		if program := procFile(pid, "exe"); depth > 0 && (tree.IsShim(program) || isSameFile(program, sbatch)) {
			return true
		}
		for fd := firstTrailFD; fd < firstTrailFD+trailLength; fd++ {
			info := smallfile.Head(procFile(pid, fmt.Sprint("fdinfo/", fd)), int64(len(mark)))
			if string(info) == mark {
				return true
			}
		}
	}
	return false
}

func procFile(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// procList reads strings that each end in NUL.
func procList(pid int, name string) ([]string, error) {
	text, err := os.ReadFile(procFile(pid, name))
	items := strings.Split(string(text), "\x00")
	return items[:len(items)-1], err
}

func isSameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}
