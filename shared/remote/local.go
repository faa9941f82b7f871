package remote

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Local returns a Transport for this machine whose processes see exactly the variables of env.
func Local(env []string) Transport {
	life, end := context.WithCancel(context.Background())
	return localTransport{env, life, end}
}

type localTransport struct {
	env  []string
	life context.Context
	end  context.CancelFunc
}

func (t localTransport) Start(_ context.Context, command string) (Process, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Env, cmd.Dir = t.env, "/"
	// Without a session of its own, job control in the worker would seize the user's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipes, err := StartPiped(cmd)
	if err != nil {
		return nil, err
	}
	forget := context.AfterFunc(t.life, func() { _ = pipes.Close() })
	go func() {
		_ = cmd.Wait()
		forget()
	}()
	return pipes, nil
}

func (t localTransport) Close() error {
	t.end()
	return nil
}

// Pipes are one side's ends of a process's input, output and error output. They make a Process.
type Pipes struct{ In, Out, Err *os.File }

// StartPiped starts a command. Unlike those of package exec, its pipes outlast Wait and take deadlines.
func StartPiped(cmd *exec.Cmd) (Pipes, error) {
	childIn, in, inErr := os.Pipe()
	out, childOut, outErr := os.Pipe()
	errs, childErr, errErr := os.Pipe()
	defer Pipes{childIn, childOut, childErr}.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
	ours, err := Pipes{in, out, errs}, errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = ours.Close()
	}
	return ours, err
}

// Stdin implements Process.
func (p Pipes) Stdin() io.Writer { return p.In }

// Stdout implements Process.
func (p Pipes) Stdout() io.Reader { return p.Out }

// Stderr implements Process.
func (p Pipes) Stderr() io.Reader { return p.Err }

// Close implements Process.
func (p Pipes) Close() error {
	_, _, _ = p.In.Close(), p.Out.Close(), p.Err.Close()
	return nil
}
