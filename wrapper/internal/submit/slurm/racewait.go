package slurm

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// cancelPatience is how long an interrupted --race-wait stays to see its cancel through.
const cancelPatience = 10 * time.Second

var interrupts = make(chan os.Signal, 1)

// CatchInterrupts comes before the submission, so that with --race-wait no Ctrl-C can come too early to cancel the job.
func (f *Frontend) CatchInterrupts() {
	if f.WaitsForStart() {
		signal.Notify(interrupts, syscall.SIGINT)
	}
}

// A waiter is one sbatch --race-wait.
type waiter struct {
	*Frontend
	race store.Race
	// board is nil if the user has asked for no more than the result.
	board ui.Board
}

func (f *Frontend) awaitStart(r store.Race) int {
	defer signal.Stop(interrupts)
	w, asker := waiter{Frontend: f, race: r}, ui.Asker{Store: f.Store}
	if !f.Request.Has("parsable") && !f.Request.Has("quiet") {
		w.board = ui.New(os.Stderr)
		asker.Notice(nil)
	}
	for {
		summary, err := f.follow(r)
		switch {
		case len(interrupts) > 0:
			signal.Stop(interrupts)
			return w.cancel()
		case err != nil:
			return ui.Fail(err)
		}
		w.show(summary)
		if w.board != nil {
			asker.Notice([]race.Summary{summary})
		}
		switch {
		case summary.Winner != "" && f.Request.Has("parsable"):
			fmt.Printf("%s:%s\n", summary.Winner, summary.WinnerJob)
			return 0
		case summary.Winner != "":
			fmt.Printf("Job %s started on %s as job %s\n", summary.ID, summary.Winner, summary.WinnerJob)
			return 0
		case summary.Ended():
			return ui.Fail(fmt.Errorf("job %s never started, and is %s; see `jobrace status %[1]s`",
				summary.ID, summary.State))
		}
	}
}

func (w waiter) show(summary race.Summary) {
	if w.board != nil && summary.ID != "" {
		w.board.Show([]race.Summary{summary})
	}
}

func (w waiter) cancel() int {
	if err := w.race.AskToCancel(); err != nil {
		return ui.Fail(err)
	}
	isGone := func() bool {
		summary, _ := w.follow(w.race)
		w.show(summary)
		return !w.race.IsActive() || summary.IsGone()
	}
	if !pause.Until(cancelPatience, 0, isGone) {
		ui.Warn("job %s is not yet gone from every cluster, and the agent goes on trying; "+
			"see `jobrace status %[1]s`", w.race.ID())
	}
	return 128 + int(syscall.SIGINT)
}
