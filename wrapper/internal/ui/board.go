// Package ui is what jobrace says to a person: errors, warnings and hints on standard error, and tables of races.
// The shim links it, so it uses no terminal library that would slow its start or query the terminal.
package ui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"jobrace/wrapper/internal/race"
)

// A Board is told of the same races again and again.
type Board interface {
	Show(races []race.Summary)
}

// IsTerminal is false for /dev/null, which is a character device too.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// New returns the board that suits the file.
func New(to *os.File) Board {
	if !IsTerminal(to) || os.Getenv("TERM") == "dumb" {
		return NewLog(to)
	}
	return &table{to: to, colour: os.Getenv("NO_COLOR") == ""}
}

// A table redraws itself in place. No mode of the terminal outlasts one write, so a kill leaves nothing to reset.
type table struct {
	to     *os.File
	colour bool
	// drawn is the last frame, bare is that without colour, and width is what the window had then.
	drawn, bare []string
	width       int
}

func (t *table) Show(races []race.Summary) {
	// A command that has been put in the background must not draw over the prompt.
	group, err := unix.IoctlGetInt(int(t.to.Fd()), unix.TIOCGPGRP)
	if err == nil && int32(group) != int32(unix.Getpgrp()) {
		t.drawn, t.bare = nil, nil
		return
	}
	width, height, _ := term.GetSize(int(t.to.Fd()))
	window, now := Window{Width: cmp.Or(width, 80), Height: max(cmp.Or(height, 24)-1, 1)}, time.Now()
	bare := window.Frame(races, now)
	window.Colour = t.colour
	frame := window.Frame(races, now)
	if slices.Equal(frame, t.drawn) && window.Width == t.width {
		return
	}
	// Wrapping is off meanwhile, so that a line of wide characters still takes one row.
	out := "\r\x1b[?7l"
	if rows := t.rows(window.Width); rows > 0 {
		out += fmt.Sprintf("\x1b[%dA", rows)
	}
	for _, line := range frame {
		out += "\x1b[K" + line + "\n"
	}
	_, _ = io.WriteString(t.to, out+"\x1b[J\x1b[?7h")
	t.drawn, t.bare, t.width = frame, bare, window.Width
}

// rows returns how many the last frame takes now. A window that has been narrowed has folded its lines.
func (t *table) rows(width int) (rows int) {
	for _, line := range t.bare {
		rows += 1 + max(uniseg.StringWidth(line)-1, 0)/width
	}
	return rows
}

// NewLog returns a board that prints a plain line for each race and sibling that has changed.
func NewLog(to io.Writer) Board { return &log{to: to, last: map[string]string{}} }

type log struct {
	to   io.Writer
	last map[string]string
}

func (l *log) Show(races []race.Summary) {
	now := time.Now()
	for _, summary := range races {
		for i, s := range summary.Siblings {
			text := strings.TrimSpace(s.Cluster+" "+s.JobID) + " " + s.State + inBrackets(detail(s, 0))
			if at := expectedStart(s, now); at != "" {
				text += ", expected to start " + at
			}
			l.tell(now, fmt.Sprint(summary.ID, " ", i), summary.ID+"   "+text)
		}
		text := summary.ID + " " + summary.Name + " " + verdict(summary)
		if summary.Tasks != nil {
			text += ", " + countTasks(summary.Tasks)
		}
		l.tell(now, summary.ID, text+inBrackets(summary.Reason))
	}
}

func (l *log) tell(now time.Time, subject, text string) {
	if l.last[subject] != text {
		l.last[subject] = text
		fmt.Fprintln(l.to, now.Format(time.TimeOnly), Printable(text))
	}
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
