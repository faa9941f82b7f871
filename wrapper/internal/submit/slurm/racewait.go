package slurm

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

var interrupts = make(chan os.Signal, 1)

// CatchInterrupts comes before the submission, so that with --race-wait no Ctrl-C can come too early to cancel the job.
func (f *Frontend) CatchInterrupts() {
	if f.WaitsForStart() {
		signal.Notify(interrupts, syscall.SIGINT)
	}
}

func (f *Frontend) awaitStart(r store.Race) int {
	defer signal.Stop(interrupts)
	w := submit.Waiter{Store: f.Store, Race: r, Interrupts: interrupts}
	if !f.Request.Has("parsable") && !f.Request.Has("quiet") {
		w.Board = ui.New(os.Stderr)
	}
	summary, status := w.AwaitStart()
	switch {
	case status != 0:
	case f.Request.Has("parsable"):
		fmt.Printf("%s:%s\n", summary.Winner, summary.WinnerJob)
	default:
		fmt.Printf("Job %s started on %s as job %s\n", summary.ID, summary.Winner, summary.WinnerJob)
	}
	return status
}
