package shim

import (
	"fmt"
	"os"

	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// isTalking reports whether a person reads the error output. Programs that call the shims must get no hints.
func isTalking() bool { return ui.IsTerminal(os.Stderr) }

// hint says why a job does not race.
func hint(why string) {
	if why != "" && isTalking() {
		fmt.Fprintln(os.Stderr, "jobrace: hint: not racing:", ui.Printable(why))
	}
}

func hintAtRace(st store.Store, record store.Record) {
	if isTalking() {
		hint(intake.RaceHint(st, record))
	}
}

// ShowNotices tells a person, once, what needs their eye in the results that have come home.
func ShowNotices() {
	const mostShown = 5
	if !isTalking() {
		return
	}
	notices := store.TakeUnread()
	for _, notice := range notices[:min(len(notices), mostShown)] {
		warn("job %s: %s", notice.Job, ui.Printable(notice.Text))
	}
	if len(notices) > mostShown {
		warn("%d more of that kind are in `jobrace status --all`", len(notices)-mostShown)
	}
}
