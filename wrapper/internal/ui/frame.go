package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/race"
)

// A Window is what a frame must fit.
type Window struct {
	Width, Height int
	Colour        bool
}

var colours = map[string]string{
	"pending": "33", race.Submitting: "36", race.Fetching: "36", "running": "1;32", "completed": "32", "failed": "31",
	"cancelled": "2", race.Skipped: "2", race.Waiting: "2", race.ParkedState: "2",
}

const (
	bold = "1"
	dim  = "2"
)

func (w Window) paint(style, text string) string {
	if !w.Colour || style == "" || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// A cell is text, and its style.
type cell struct{ text, style string }

// line joins cells, and cuts them off at the window's edge.
func (w Window) line(cells ...cell) string {
	var out strings.Builder
	room := w.Width
	for _, c := range cells {
		text := Printable(c.text)
		if uniseg.StringWidth(text) > room {
			return out.String() + w.paint(c.style, cut(strings.TrimRight(text, " "), room))
		}
		out.WriteString(w.paint(c.style, text))
		room -= uniseg.StringWidth(text)
	}
	return strings.TrimRight(out.String(), " ")
}

// cut ends a text with an ellipsis if it takes more columns than there are.
func cut(text string, columns int) (kept string) {
	if uniseg.StringWidth(text) <= columns {
		return text
	}
	for characters := uniseg.NewGraphemes(text); characters.Next() && characters.Width() < columns; {
		kept, columns = kept+characters.Str(), columns-characters.Width()
	}
	return kept + strings.Repeat("…", min(columns, 1))
}

// Frame returns the lines that show the races. If their tables do not fit, races get a line each, and then a count.
func (w Window) Frame(races []race.Summary, now time.Time) []string {
	blocks, total := make([][]string, len(races)), 0
	for i, summary := range races {
		blocks[i] = w.block(summary, now)
		total += len(blocks[i])
	}
	for _, onlyEnded := range []bool{true, false} {
		for i := len(races) - 1; i >= 0 && total > w.Height; i-- {
			if (races[i].Ended() || !onlyEnded) && len(races) > 1 {
				total, blocks[i] = total-len(blocks[i])+1, blocks[i][:1]
			}
		}
	}
	if total > w.Height {
		// What is still under way matters most.
		var ended, live [][]string
		for i, block := range blocks {
			if races[i].Ended() {
				ended = append(ended, block)
			} else {
				live = append(live, block)
			}
		}
		blocks = slices.Concat(live, ended)
	}
	lines := slices.Concat(blocks...)
	if hidden := len(lines) - w.Height + 1; hidden > 1 {
		lines = append(lines[:len(lines)-hidden], w.line(cell{fmt.Sprintf("and %d more", hidden), dim}))
	}
	return lines
}

func (w Window) block(summary race.Summary, now time.Time) []string {
	head := []cell{
		{summary.ID + "  ", bold},
		{cut(Printable(summary.Name), max(w.Width/3, 8)) + "  ", ""},
		{verdict(summary), colours[summary.State]},
	}
	if tasks := summary.Tasks; tasks != nil {
		progress := bar(int64(ended(tasks)), int64(tasks.Total), min(w.Width/5, 30))
		head = append(head, cell{"  " + progress + " " + countTasks(tasks), ""})
	}
	if summary.Reason != "" {
		head = append(head, cell{" (" + summary.Reason + ")", ""})
	}
	rows := [][]string{{"CLUSTER", "JOB", "STATE", "START", "REASON"}}
	for _, s := range summary.Siblings {
		start, reason := cmp.Or(expectedStart(s, now), "-"), detail(s, min(w.Width/8, 20))
		rows = append(rows, []string{s.Cluster, cmp.Or(s.JobID, "-"), s.State, start, reason})
	}
	widths := w.columns(rows)
	lines := []string{w.line(head...)}
	for i, row := range rows {
		cells := []cell{{"  ", ""}}
		for column, text := range row {
			c := cell{text: text}
			if i == 0 {
				c.style = dim
			} else if column == stateColumn {
				c.style = colours[text]
			}
			if column < reasonColumn {
				c.text += strings.Repeat(" ", max(widths[column]-uniseg.StringWidth(text), 0)+2)
			}
			if widths[column] > 0 {
				cells = append(cells, c)
			}
		}
		lines = append(lines, w.line(cells...))
	}
	return lines
}

const (
	jobColumn = iota + 1
	stateColumn
	startColumn
	reasonColumn
)

// columns returns their widths. A narrow window loses the start, and then the job's id, to leave the reason some room.
func (w Window) columns(rows [][]string) []int {
	const leastReason = 16
	widths, used := make([]int, len(rows[0])), 2
	for column := range widths {
		for _, row := range rows {
			widths[column] = max(widths[column], uniseg.StringWidth(row[column]))
		}
		if column < reasonColumn {
			used += widths[column] + 2
		}
	}
	for _, column := range []int{startColumn, jobColumn} {
		if used+min(widths[reasonColumn], leastReason) > w.Width {
			used, widths[column] = used-widths[column]-2, 0
		}
	}
	return widths
}

func verdict(summary race.Summary) string {
	text := summary.State
	if summary.Winner != "" && summary.Tasks == nil {
		text += " on " + summary.Winner
	}
	return text + exitNote(summary)
}

func exitNote(summary race.Summary) string {
	if summary.ExitCode == nil || *summary.ExitCode == 0 {
		return ""
	}
	return fmt.Sprint(", exit code ", *summary.ExitCode)
}

func ended(tasks *race.Progress) int {
	return tasks.Completed + tasks.Failed.Len() + tasks.Cancelled.Len()
}

func countTasks(tasks *race.Progress) string {
	text := fmt.Sprintf("%d/%d ended", ended(tasks), tasks.Total)
	if failed := tasks.Failed.Len(); failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	return text
}

func expectedStart(s race.Sibling, now time.Time) string {
	switch at := s.ExpectedStart.In(now.Location()); {
	case !at.After(now):
		return ""
	case at.Sub(now) < 20*time.Hour:
		return at.Format("15:04")
	case at.Year() == now.Year() || at.Sub(now) < 180*24*time.Hour:
		return at.Format("Jan 2 15:04")
	default:
		return at.Format("Jan 2006")
	}
}

// detail is the last column. With a barWidth of 0 it has no figure that changes by the second.
func detail(s race.Sibling, barWidth int) string {
	var parts []string
	if c := s.Copy; c != nil {
		text := "copying " + federation.FormatSize(c.Total)
		if barWidth > 0 {
			text = transfer(c.Done, c.Total, barWidth)
		}
		parts = append(parts, text)
	}
	if share := s.Tasks; share != nil && *share != (race.Share{}) {
		parts = append(parts, fmt.Sprintf("%d ended, %d running, %d pending",
			share.Ended, share.Running, share.Pending))
	}
	if s.Reason != "" && (s.Copy == nil || s.State != race.Submitting) {
		parts = append(parts, s.Reason)
	}
	return strings.Join(parts, "; ")
}

func transfer(done, total int64, width int) string {
	return fmt.Sprintf("%s %d%% of %s", bar(done, total, width), 100*done/total, federation.FormatSize(total))
}

func bar(done, total int64, width int) string {
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("#", int(int64(width)*min(done, total)/max(total, 1))))
}

// Printable keeps what a cluster said from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
