package machine

import (
	"io"
	"os"
	"os/exec"
	"syscall"

	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// Commands are those of home's scheduler, wherever home is. Their error output goes to the user.
type Commands interface {
	// Run returns an error only if there is no exit status.
	Run(name string, args []string, stdout io.Writer) (status int, err error)
	// Feed is Run with the given input.
	Feed(name string, args []string, stdin io.Reader, stdout io.Writer) (status int, err error)
	// Exec is the shim's last act. It returns the exit status, unless the command has replaced the process.
	Exec(name string, args []string) int
}

// Local is the commands further along PATH.
type Local struct{}

// Run implements Commands.
func (l Local) Run(name string, args []string, stdout io.Writer) (int, error) {
	return l.Feed(name, args, os.Stdin, stdout)
}

// Feed implements Commands.
func (Local) Feed(name string, args []string, stdin io.Reader, stdout io.Writer) (int, error) {
	return FindReal(name).Run(args, stdin, stdout, os.Stderr)
}

// Exec implements Commands.
func (Local) Exec(name string, args []string) int { return FindReal(name).Exec(args) }

// RemoteCommand is the hidden command of jobrace that does what a shim cannot, since a shim links neither SSH nor gRPC.
// Its first argument is the shim's name.
const RemoteCommand = "remote"

// Remote returns that command with its arguments, ready to be run.
func Remote(args ...string) (*exec.Cmd, error) {
	program, err := tree.Find("jobrace")
	return exec.Command(program, append([]string{RemoteCommand}, args...)...), err
}

// HandOver becomes that command, and returns an exit status only if it cannot.
func HandOver(name string, args []string) int {
	program, err := tree.Find("jobrace")
	if err == nil {
		err = syscall.Exec(program, append([]string{"jobrace", RemoteCommand, name}, args...), os.Environ())
	}
	return ui.Fail(err)
}

// WithRaces returns this machine if its user may have races, and starts an agent if they are waiting for one.
// Races outlive both JOBRACE=off and the federation file.
func WithRaces(called Command) (Machine, bool) {
	base, _ := store.Base()
	if _, err := os.Stat(base); err != nil || called.Nested || ShimsAreOff() {
		return Machine{}, false
	}
	m, err := This()
	if err == nil {
		_ = m.Store.StartIfDead()
	}
	return m, err == nil
}

// ChangeJobs runs a command that may change these jobs of a cluster, or with no ids any. It has the agent look at once,
// where it might else wait for its poll.
func (m Machine) ChangeJobs(commands Commands, cluster string, ids []string, name string, args []string) int {
	if len(m.Store.ActiveRaces(ids)) == 0 {
		return commands.Exec(name, args)
	}
	status, err := commands.Run(name, args, os.Stdout)
	if err != nil {
		return ui.Fail(err)
	}
	_ = m.Store.AskToLook(cluster)
	return status
}
