package submit

import (
	"errors"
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

const (
	rereadEvery = 200 * time.Millisecond
	// cancelPatience is how long an interrupted wait stays to see its cancel through.
	cancelPatience = 10 * time.Second
)

// Follow returns the race's next summary. It also revives an agent that has been killed.
func Follow(st store.Store, r store.Race) (race.Summary, error) {
	time.Sleep(rereadEvery)
	if r.IsActive() {
		_ = st.Notify()
	}
	summary, err := r.Summary()
	if errors.As(err, &store.DamagedError{}) {
		err = nil
	}
	return summary, err
}

// A Waiter waits for one race on behalf of a user, who may interrupt that.
type Waiter struct {
	Store store.Store
	Race  store.Race
	// Board is nil if the user has asked for no more than the result.
	Board      ui.Board
	Interrupts chan os.Signal
}

// Next is Follow, and shows the summary.
func (w Waiter) Next() (race.Summary, error) {
	summary, err := Follow(w.Store, w.Race)
	if w.Board != nil && summary.ID != "" && err == nil {
		w.Board.Show([]race.Summary{summary})
	}
	return summary, err
}

// AwaitStart returns a summary that has a winner, or else an exit status other than 0. An interrupt cancels the race.
func (w Waiter) AwaitStart() (race.Summary, int) {
	asker := ui.Asker{Store: w.Store}
	asker.Notice(nil)
	for {
		summary, err := w.Next()
		switch {
		case len(w.Interrupts) > 0:
			return summary, w.Cancel()
		case err != nil:
			return summary, ui.Fail(err)
		case w.Board != nil:
			asker.Notice([]race.Summary{summary})
		}
		switch {
		case summary.Winner != "":
			return summary, 0
		case summary.Ended():
			return summary, ui.Fail(fmt.Errorf("job %s never started, and is %s; see `jobrace status %[1]s`",
				summary.ID, summary.State))
		}
	}
}

// Cancel cancels the race, and returns the exit status for an interrupt. A second one ends the process.
func (w Waiter) Cancel() int {
	signal.Stop(w.Interrupts)
	if err := w.Race.AskToCancel(); err != nil {
		return ui.Fail(err)
	}
	isGone := func() bool {
		summary, _ := w.Next()
		return !w.Race.IsActive() || summary.IsGone()
	}
	if !pause.Until(cancelPatience, 0, isGone) {
		ui.Warn("job %s is not yet gone from every cluster, and the agent goes on trying; "+
			"see `jobrace status %[1]s`", w.Race.ID())
	}
	return 128 + int(syscall.SIGINT)
}
