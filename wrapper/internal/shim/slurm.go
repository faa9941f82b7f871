package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"jobrace/wrapper/internal/intake"
)

// Slurm runs home's real commands. Their error output goes to the user.
type Slurm interface {
	// Run returns an error only if there is no exit status.
	Run(name string, args []string, stdout io.Writer) (status int, err error)
	// Exec is the shim's last act. It returns the exit status, unless the command has replaced the process.
	Exec(name string, args []string) int
}

// localSlurm is the commands further along PATH.
type localSlurm struct {
	// known is one that has been found already, or empty.
	known intake.RealCommand
}

func (s localSlurm) find(name string) intake.RealCommand {
	if filepath.Base(s.known.Path) == name {
		return s.known
	}
	return intake.FindReal(name)
}

func (s localSlurm) Run(name string, args []string, stdout io.Writer) (int, error) {
	called := s.find(name)
	if called.Path == "" {
		return 0, fmt.Errorf("this machine has no %s", name)
	}
	child, err := startReal(called, args, os.Stdin, stdout, os.Stderr)
	if err != nil {
		return 0, err
	}
	return child.wait(), nil
}

func (s localSlurm) Exec(name string, args []string) int { return execReal(s.find(name), args) }

// execReal replaces this process, and returns only if it cannot.
func execReal(called intake.RealCommand, args []string) int {
	called.MarkTrail()
	err := syscall.Exec(called.Path, append([]string{calledAs(called)}, args...), os.Environ())
	if errors.Is(err, syscall.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", called.Path}, args...), os.Environ())
	}
	return Fail(fmt.Errorf("running %s: %w", called.Path, err))
}
