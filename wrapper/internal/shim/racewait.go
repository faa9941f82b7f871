package shim

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// cancelPatience is how long an interrupted --race-wait stays to see its cancel through.
const cancelPatience = 10 * time.Second

var interrupts = make(chan os.Signal, 1)

// CatchInterrupts is called before a job with --race-wait is submitted, so that no Ctrl-C can come too early to cancel it.
func CatchInterrupts() { signal.Notify(interrupts, syscall.SIGINT) }

// A waiter is one sbatch --race-wait.
type waiter struct {
	call *intake.Call
	race store.Race
	// board is nil if the user has asked for no more than the result.
	board ui.Board
}

func awaitStart(call *intake.Call, r store.Race) int {
	CatchInterrupts()
	defer signal.Stop(interrupts)
	w, asker := waiter{call: call, race: r}, ui.Asker{Store: call.Store}
	if !call.Request.Has("parsable") && !call.Request.Has("quiet") {
		w.board = ui.New(os.Stderr)
		asker.Notice(nil)
	}
	for {
		summary, err := follow(call, r)
		switch {
		case len(interrupts) > 0:
			signal.Stop(interrupts)
			return w.cancel()
		case err != nil:
			return Fail(err)
		}
		if w.show(summary); w.board != nil {
			asker.Notice([]race.Summary{summary})
		}
		switch {
		case summary.Winner != "" && call.Request.Has("parsable"):
			fmt.Printf("%s:%s\n", summary.Winner, summary.WinnerJob)
			return 0
		case summary.Winner != "":
			fmt.Printf("Job %s started on %s as job %s\n", summary.ID, summary.Winner, summary.WinnerJob)
			return 0
		case summary.Ended():
			return Fail(fmt.Errorf("job %s never started, and is %s; see `jobrace status %[1]s`", summary.ID, summary.State))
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
		return Fail(err)
	}
	for deadline := time.Now().Add(cancelPatience); ; {
		summary, _ := follow(w.call, w.race)
		if w.show(summary); !w.race.IsActive() || summary.IsGone() {
			break
		}
		if time.Now().After(deadline) {
			warn("job %s is not yet gone from every cluster, and the agent goes on trying; see `jobrace status %[1]s`", w.race.ID())
			break
		}
	}
	return 128 + int(syscall.SIGINT)
}
