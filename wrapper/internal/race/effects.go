package race

import (
	"fmt"
	"strings"
	"time"
)

// An Action is a kind of effect. Each is safe to repeat but Submit, which is never asked for twice.
// The caller keeps trying one that fails, reporting Stalled, for as long as it is asked for.
type Action string

// The actions, and the events with which they end.
const (
	// Wake: Tick at the given time.
	Wake Action = "wake"
	// Poll: Reported, for the job, after every query of its cluster. At home, N is 1 once the job's handle is complete.
	Poll Action = "poll"
	// Look: no event. It prompts queries of the cluster, ever more rarely.
	Look Action = "look"
	// WatchOutput: no event. It prompts a query of home when the job's output file changes.
	// N is 1 while there are siblings to cancel if it does.
	WatchOutput Action = "watch-output"
	// Listen: Signalled whenever the folder's links change.
	Listen Action = "listen"
	// Follow: no event. It brings the output of a job that has begun home as it is written.
	Follow Action = "follow"

	// Enter: ClusterFull if the cluster is at max_queued; then Prepared, once the files are there, or EntryFailed.
	Enter Action = "enter"
	// Submit: Submitted, even if the effect is no longer asked for by then.
	Submit Action = "submit"
	// Search: Found.
	Search Action = "search"
	// Refresh: Refreshed, within a bounded time.
	Refresh Action = "refresh"

	// TakeClaim: Claimed. The caller must finish it before it delivers any other event.
	TakeClaim Action = "claim"
	// Park: Parked.
	Park Action = "park"
	// Repark: Reparked, once the job is parked or no longer pending.
	Repark Action = "repark"
	// Unpark: Unparked.
	Unpark Action = "unpark"
	// Grant and Seal: Signalled or FolderMissing.
	Grant Action = "grant"
	Seal  Action = "seal"

	// Cancel: CancelSent.
	Cancel Action = "cancel"
	// PutOnHold and Release, of the winner or at home of its placeholder: HoldPassed.
	PutOnHold Action = "hold"
	Release   Action = "release"
	// Announce: Announced.
	Announce Action = "announce"
	// Fetch: Fetched.
	Fetch Action = "fetch"
	// Finish: Finished, or for some tasks, Cleared.
	Finish Action = "finish"
	// Linger: Lingered.
	Linger Action = "linger"
	// Account: Accounted, after one try.
	Account Action = "account"
	// Sweep: Swept, after one try.
	Sweep Action = "sweep"

	// The rest are an array's. For the first four N is a task's index.

	// Propose gives the task its race and that race its assignment, and Oversee passes orders on to it. TaskReported follows
	// whenever its report change.
	Propose Action = "propose"
	Oversee Action = "oversee"
	// File: TaskRecorded.
	File Action = "file"
	// Discard: TaskRemoved.
	Discard Action = "discard"
	// SetThrottle, to N: Throttled.
	SetThrottle Action = "throttle"
	// Recall, for the tasks in Job: HistoryRead.
	Recall Action = "recall"
	// Acquit, for the tasks in Job: DependentsReleased.
	Acquit Action = "acquit"
	// CancelTasks, for those in Job: CancelSent.
	CancelTasks Action = "cancel-tasks"
)

// An Effect is comparable, so the caller can tell which of those asked for are already under way.
type Effect struct {
	Do     Action
	Target int
	// Folder names the attempt. Job is one id, or for Cancel several with spaces between.
	Folder, Job string
	// Tasks narrows an array's Repark, Finish or Account to some of its tasks.
	Tasks string
	// N is a claim's number; otherwise it tells one repetition from the next.
	N int
	// Round is that of a task's assignment, or an order.
	Round int
	At    time.Time
}

func (e Effect) String() string {
	if e.Do == Wake {
		return "wake " + e.At.Format(time.TimeOnly)
	}
	words := []string{string(e.Do), fmt.Sprint("lane", e.Target), e.Folder, e.Job, e.Tasks}
	if e.Target == AtHome {
		words[1] = "home"
	}
	if e.N != 0 {
		words = append(words, fmt.Sprint("#", e.N))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
