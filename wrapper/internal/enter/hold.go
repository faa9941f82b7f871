package enter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// ShellCommand is the name under which jobrace shell is handed over to be submitted.
const ShellCommand = "shell"

// Holder is the script of an interactive session.
const Holder = job.Holder

// endings are the signals that end a wait.
var endings = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

// A Host gives its user a shell in a race whose script is Holder.
type Host struct {
	submit.Waiter
	sites *site.Sites
}

// NewHost comes before the submission, so that no Ctrl-C can come too early to cancel the job.
func NewHost(st store.Store, sites *site.Sites) Host {
	h := Host{Waiter: submit.Waiter{Store: st, Interrupts: make(chan os.Signal, 1)}, sites: sites}
	signal.Notify(h.Interrupts, endings...)
	return h
}

// Attend waits for the race to start, runs the shell, and waits for the files. It returns the shell's exit status.
func (h Host) Attend(ctx context.Context, r store.Race) int {
	h.Race, h.Board = r, ui.New(os.Stderr)
	dismiss, err := cancelIfKilled(r)
	if err != nil {
		ui.Warn("job %s will not be cancelled if this command is killed: %v", r.ID(), err)
	}
	s, status := h.reach(ctx)
	dismiss()
	if s == nil {
		return status
	}
	status = ui.Status(s.run(ctx))
	if status != 0 {
		// The shell may never have started, or may have been cut off.
		go func() { _ = s.hangUp(ctx) }()
	}
	for len(h.Interrupts) > 0 {
		<-h.Interrupts
	}
	h.Board = ui.New(os.Stderr)
	return cmp.Or(h.awaitFiles(ctx), status)
}

// reach returns no session if there is to be none, and has then seen to it that the job is cancelled.
func (h Host) reach(ctx context.Context) (*session, int) {
	record, err := h.Race.Record()
	if err != nil {
		return nil, ui.Fail(err)
	}
	stop := h.keepAsking(ctx, record.Home.Cluster)
	summary, status := h.AwaitStart()
	stop()
	if status != 0 {
		return nil, status
	}
	fmt.Fprintf(os.Stderr, "Job %s started on %s as job %s\n", summary.ID, summary.Winner, summary.WinnerJob)
	h.Board = nil
	var s *session
	opening, stop := signal.NotifyContext(ctx, endings...)
	j, err := Locate(h.Store, h.Race)
	if err == nil {
		s, err = j.open(opening, h.sites, Request{Terminal: true, holds: true})
	}
	stop()
	switch {
	case len(h.Interrupts) > 0:
		return nil, h.Cancel()
	case err != nil:
		h.Cancel()
		return nil, ui.Fail(fmt.Errorf("%w; the job has been cancelled", err))
	}
	return s, 0
}

// keepAsking has the agent query a cluster more often than each poll, since a person waits and the job has no output
// file whose making would show its start.
func (h Host) keepAsking(ctx context.Context, cluster string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for pauses := (pause.Backoff{First: time.Second, Longest: 20 * time.Second}); pauses.Wait(ctx); {
			_ = h.Store.AskToLook(cluster)
		}
	}()
	return stop
}

// awaitFiles returns 0 if the job has ended well, and they are home.
func (h Host) awaitFiles(ctx context.Context) int {
	summary, _ := h.Race.Summary()
	defer h.keepAsking(ctx, summary.Winner)()
	for {
		summary, err := h.Next()
		switch {
		case err != nil:
			return ui.Fail(err)
		case summary.State == string(job.Completed):
			return 0
		case summary.Ended():
			return 1
		case len(h.Interrupts) > 0:
			ui.Warn("the files of job %s come home all the same; see `jobrace status %[1]s`", h.Race.ID())
			return 128 + int(syscall.SIGINT)
		}
	}
}

// cancelIfKilled leaves a process behind that cancels the race if this one ends before it has called dismiss.
func cancelIfKilled(r store.Race) (dismiss func(), err error) {
	program, err := tree.Find("jobrace")
	if err != nil {
		return func() {}, err
	}
	cmd := exec.Command("/bin/sh", "-c", `read -r _ || exec "$0" cancel "$1"`, program, r.ID())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	word, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() {
		_, _ = fmt.Fprintln(word)
		_ = cmd.Wait()
	}, nil
}
