package agent

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// eventLogLag is how long a scheduler's queue may take to show what its log says.
const eventLogLag = time.Second

// watchEventLog prompts a query of home whenever its scheduler logs that the job has started, ended,
// or been held or released.
func (op *errand) watchEventLog() (stop func()) {
	eventLog, poller := op.runner.record().EventLog, op.site.Poller
	return op.runner.agent.files.Watch(job.Literal(eventLog.File), "", true, func(time.Time) bool {
		if readOn(&eventLog) {
			poller.Prompt()
			time.AfterFunc(eventLogLag, poller.Prompt)
		}
		return true
	})
}

// readOn moves past the log's new whole lines, and reports whether one of them bears a mark.
func readOn(eventLog *store.EventLog) (marked bool) {
	file, err := os.Open(eventLog.File)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == eventLog.From {
		return false
	}
	if size < eventLog.From {
		eventLog.From = 0
	}
	for lines := bufio.NewReader(io.NewSectionReader(file, eventLog.From, size-eventLog.From)); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return marked
		}
		eventLog.From += int64(len(line))
		bears := func(mark string) bool { return strings.HasPrefix(line, mark) }
		marked = marked || slices.ContainsFunc(eventLog.Marks, bears)
	}
}
