package store

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"jobrace/shared/pause"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/machine/tree"
)

// maxLog is the size above which a starting agent gets a new log. The one before is kept.
const maxLog = 4 << 20

// InsideJob reports whether this process belongs to a batch job, whose end would kill an agent.
func InsideJob() bool {
	marks := func(kind scheduler.Kind) bool { return os.Getenv(kind.JobVariable) != "" }
	return os.Getenv("JOBRACE_ID") != "" || slices.ContainsFunc(scheduler.Kinds, marks)
}

// CommandFolder is that of the scheduler's commands, and is set only if PATH does not lead to them.
var CommandFolder string

// CommandPath returns the PATH on which this process, and an agent that it starts, find those commands.
func CommandPath() string {
	if CommandFolder == "" {
		return os.Getenv("PATH")
	}
	return CommandFolder + ":" + cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")
}

// Notify tells the agent that there is work, and starts one if need be, except inside a job.
// It does not wait for it.
func (s Store) Notify() error {
	if _, alive := s.Agent(); alive || InsideJob() {
		return nil
	}
	program, err := tree.Find("jobrace")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	if info, err := os.Stat(s.Log()); err == nil && info.Size() > maxLog {
		_ = os.Rename(s.Log(), s.Log()+".1")
	}
	agent := exec.Command(program, "agent", "run", s.Dir)
	agent.Dir, agent.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	agent.Env = append(agent.Environ(), "PATH="+CommandPath())
	// A full disk must not keep the agent from starting.
	if log, err := os.OpenFile(s.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer log.Close()
		agent.Stdout, agent.Stderr = log, log
	}
	if err := agent.Start(); err != nil {
		return err
	}
	go func() { _ = agent.Wait() }()
	return nil
}

// NotifyIfActive is Notify if any race needs an agent.
func (s Store) NotifyIfActive() error {
	if found, err := s.hasActive(); !found {
		return err
	}
	return s.Notify()
}

// StartIfDead is NotifyIfActive for a caller that brings no work, and so leaves a living agent undisturbed.
func (s Store) StartIfDead() error {
	if _, alive := s.findAgent(false); alive {
		return nil
	}
	return s.NotifyIfActive()
}

// agentPatience is how long an agent is given to start or stop.
const agentPatience, agentLook = 20 * time.Second, 20 * time.Millisecond

// StartAndWait is Notify, and waits until an agent serves.
func (s Store) StartAndWait() error {
	if err := s.Notify(); err != nil {
		return err
	}
	if !pause.Until(agentPatience, agentLook, func() bool { _, alive := s.Agent(); return alive }) {
		return fmt.Errorf("the agent did not start; see %s", s.Log())
	}
	return nil
}

// StopAgent ends the lease, and waits for an agent on this node to go. One on another node goes within a second.
func (s Store) StopAgent() error {
	holder, alive := s.Agent()
	if !alive {
		return nil
	}
	if err := s.Vacate(holder); err != nil {
		return err
	}
	if holder.IsHere() && !pause.Until(agentPatience, agentLook, func() bool { return !holder.Wake() }) {
		return fmt.Errorf("the agent (pid %d) does not answer; it will stop as soon as it does", holder.PID)
	}
	return nil
}
