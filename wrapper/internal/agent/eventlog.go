package agent

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// journalLag is how long a scheduler's queue may take to show what its log says.
const journalLag = time.Second

// watchJournal prompts a query of home whenever its scheduler logs that the job has started, ended, or been held or released.
func (t *task) watchJournal(ctx context.Context) {
	journal, poller := t.runner.record.EventLog, t.site.Poller
	t.runner.agent.files.Watch(ctx, job.Literal(journal.File), "", true, func(time.Time) bool {
		if readOn(&journal) {
			poller.Prompt()
			time.AfterFunc(journalLag, poller.Prompt)
		}
		return true
	})
}

// readOn moves past the journal's new whole lines, and reports whether one of them bears a mark.
func readOn(journal *store.EventLog) (marked bool) {
	file, err := os.Open(journal.File)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == journal.From {
		return false
	}
	if size < journal.From {
		journal.From = 0
	}
	for lines := bufio.NewReader(io.NewSectionReader(file, journal.From, size-journal.From)); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return marked
		}
		journal.From += int64(len(line))
		marked = marked || slices.ContainsFunc(journal.Marks, func(mark string) bool { return strings.HasPrefix(line, mark) })
	}
}
