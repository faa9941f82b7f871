package ui

import (
	"fmt"
	"io"
	"os"
	"strings"

	"jobrace/wrapper/internal/store"
)

// Fail reports an error of jobrace's own, and returns the exit status for it.
func Fail(err error) int {
	fmt.Fprintln(os.Stderr, "jobrace: error:", err)
	return 1
}

// Status returns the exit status of a command that has run, and is Fail for one that has not.
func Status(status int, err error) int {
	if err != nil {
		return Fail(err)
	}
	return status
}

// Warn reports what has gone wrong, and has not stopped the command.
func Warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "jobrace: warning: "+format+"\n", args...)
}

// IsTalking reports whether a person reads the error output. Programs that call the shims must get no hints.
func IsTalking() bool { return IsTerminal(os.Stderr) }

// Hint tells a person why a job does not race.
func Hint(why string) {
	if why != "" && IsTalking() {
		fmt.Fprintln(os.Stderr, "jobrace: hint: not racing:", Printable(why))
	}
}

// ShowNotices tells a person, once, what needs their eye in the results that have come home.
func ShowNotices() {
	const mostShown = 5
	if !IsTalking() {
		return
	}
	notices := store.TakeUnread()
	for _, notice := range notices[:min(len(notices), mostShown)] {
		Warn("job %s: %s", notice.Job, Printable(notice.Text))
	}
	if len(notices) > mostShown {
		Warn("%d more of that kind are in `jobrace status --all`", len(notices)-mostShown)
	}
}

// listedNames is how many files or variables of one kind are named.
const listedNames = 20

// Shortened returns the first names, and a count of the rest.
func Shortened(names []string) []string {
	if len(names) <= listedNames {
		return names
	}
	return append(names[:listedNames:listedNames], fmt.Sprintf("and %d more", len(names)-listedNames))
}

// ListNames prints a line of names, if there are any.
func ListNames(out io.Writer, title string, names []string) {
	if len(names) > 0 {
		fmt.Fprintln(out, title, Printable(strings.Join(Shortened(names), ", ")))
	}
}
