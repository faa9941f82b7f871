package enter

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jobrace/shared/backend"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/remote/sshlink"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/ui"
)

var (
	//go:embed inside.bash
	insideScript string
	//go:embed outside.bash
	outsideScript string
)

const (
	// A session that has had no pulse for lapse is ended on the cluster's side.
	pulseEvery = 20 * time.Second
	lapse      = 2 * time.Minute
	// errandPatience allows for a way in that takes some seconds, and for a command that outlives HUP.
	errandPatience = 20 * time.Second
)

// A Request is what is to be run in a job.
type Request struct {
	// Command is the job's shell if it is empty.
	Command []string
	// Terminal gives it one, if this process has one.
	Terminal bool
	// Outside runs it on the login node instead, with the login's variables.
	Outside bool
	// holds says that the job's script is Holder.
	holds bool
}

// A session is one command in one job.
type session struct {
	Request
	backend.Entrance
	// ssh is empty for this machine's cluster.
	ssh    string
	runner remote.Runner
	token  string
	// pulse names a file on the cluster, unless that is this machine's.
	pulse string
	lapse time.Duration
}

// Run runs a command in the job with this process's streams and signals, and returns its exit status.
func (j Job) Run(ctx context.Context, sites *site.Sites, request Request) (int, error) {
	s, err := j.open(ctx, sites, request)
	if err != nil {
		return 1, err
	}
	return s.run(ctx)
}

func (j Job) open(ctx context.Context, sites *site.Sites, request Request) (*session, error) {
	there := sites.For(j.Cluster)
	entrance, spool, err := j.entrance(ctx, there, request)
	request.Terminal = request.Terminal && ui.IsTerminal(os.Stdin) && ui.IsTerminal(os.Stdout)
	s := &session{Request: request, Entrance: entrance, ssh: there.SSH, runner: there, token: rand.Text(), lapse: lapse}
	if s.ssh != "" && err == nil {
		s.pulse = path.Join(spool, "sessions", s.token)
		err = s.beat(ctx)
	}
	return s, err
}

// beat also clears away the files of sessions that never began.
func (s *session) beat(ctx context.Context) error {
	const script = "umask 077; mkdir -p -- %[1]s; find %[1]s -type f -mtime +1 -delete; echo %d >%s"
	_, err := remote.Text(ctx, s.runner, fmt.Sprintf(script,
		shell.Quote(path.Dir(s.pulse)), time.Now().Unix(), shell.Quote(s.pulse)))
	return err
}

// settings are lines that set variables for both scripts.
func (s *session) settings() string {
	var terminal, term, holds string
	if s.Terminal {
		terminal, term = "1", os.Getenv("TERM")
	}
	if s.holds {
		holds = "1"
	}
	return fmt.Sprintf("jr_token=%s jr_terminal=%s jr_term=%s jr_holds=%s jr_marks=(%s)\n",
		s.token, terminal, shell.Quote(term), holds, shell.Join(s.Marks...))
}

// inside returns a command line for the job's node that calls a function of inside.bash.
func (s *session) inside(call ...string) string {
	return shell.Portable("p", s.settings()+insideScript+shell.Join(call...))
}

func (s *session) enterFunction() string { return "jr_enter() {\n" + s.Script + "\n}\n" }

// errand enters the job a second time. That reaches the command whichever login node this connection has.
func (s *session) errand(ctx context.Context, call ...string) error {
	script := s.enterFunction() + shell.Join("jr_enter", s.inside(call...))
	_, err := remote.Output(ctx, s.runner, remote.Command{Script: script, Patience: errandPatience})
	return err
}

func (s *session) hangUp(ctx context.Context) error { return s.errand(ctx, "jr_hang_up") }

func (s *session) command() (*exec.Cmd, error) {
	script := s.enterFunction() + s.settings() + fmt.Sprintf("jr_pulse=%s jr_lapse=%.0f jr_run=%s jr_hang_up=%s\n",
		shell.Quote(s.pulse), s.lapse.Seconds(), shell.Quote(s.inside(append([]string{"jr_run"}, s.Command...)...)),
		shell.Quote(s.inside("jr_hang_up"))) + outsideScript
	if s.ssh != "" {
		return sshlink.Command(s.ssh, shell.Portable("l", "set +eu\n"+script), s.Terminal)
	}
	cmd := exec.Command("bash", "-c", script)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = site.NeutralEnvironment(), "/", &syscall.SysProcAttr{Setsid: !s.Terminal}
	return cmd, nil
}

func (s *session) run(ctx context.Context) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd, err := s.command()
	if err != nil {
		return 1, err
	}
	machine.Tie(cmd)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	defer signal.Stop(signals)
	finish, err := s.start(cmd)
	if err != nil {
		return 1, err
	}
	go func() {
		for s.pulse != "" && pause.For(ctx, pulseEvery) {
			_ = s.beat(ctx)
		}
	}()
	go func() {
		for {
			select {
			case received := <-signals:
				go s.pass(ctx, received.(syscall.Signal), cmd.Process)
			case <-ctx.Done():
				return
			}
		}
	}()
	err = finish()
	_ = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), err
}

// pass gives a signal to the command. If it cannot, the session ends.
func (s *session) pass(ctx context.Context, received syscall.Signal, process *os.Process) {
	var err error
	switch {
	case s.Terminal && (received == unix.SIGINT || received == unix.SIGQUIT):
		// The terminal has sent it to all that it concerns.
	case s.Terminal && (received == unix.SIGHUP || received == unix.SIGTERM):
		err = s.hangUp(ctx)
	default:
		err = s.errand(ctx, "jr_signal", strings.TrimPrefix(unix.SignalName(received), "SIG"))
	}
	if err != nil {
		_ = process.Signal(unix.SIGTERM)
	}
}

// start connects the streams, and starts the command. finish returns when its output has been passed on.
func (s *session) start(cmd *exec.Cmd) (finish func() error, err error) {
	if s.Terminal {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return func() error { return nil }, cmd.Start()
	}
	pipes, err := remote.StartPiped(cmd)
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(pipes.In, os.Stdin)
		_ = pipes.In.Close()
	}()
	return func() error {
		defer pipes.Close()
		var copying sync.WaitGroup
		var unwritten error
		copying.Go(func() { _, _, unwritten = s.relay(os.Stdout, pipes.Out) })
		said, entered, err := s.relay(os.Stderr, pipes.Err)
		if !entered {
			err = fmt.Errorf("%s gave no session (%s); where a login carries only one, use a terminal",
				s.ssh, remote.Result{Stderr: said}.Complaint())
		}
		copying.Wait()
		return cmp.Or(err, unwritten)
	}, nil
}

// relay passes on what follows the session's token, and returns what has come before it. It closes from, so that a
// command whose output cannot be written does not wait for ever.
func (s *session) relay(to io.Writer, from io.ReadCloser) (before []byte, found bool, err error) {
	defer from.Close()
	lines := bufio.NewReader(from)
	for !found {
		line, err := lines.ReadBytes('\n')
		before, found = bytes.CutSuffix(append(before, line...), []byte(s.token+"\n"))
		if err != nil {
			return before, false, nil //nolint:nilerr // the caller says what it means
		}
	}
	_, err = io.Copy(to, lines)
	return before, true, err
}
