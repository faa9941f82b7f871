package race

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"jobrace/shared/job"
)

// An Effect is something that should be under way. Each is a comparable struct, so the caller can tell which of
// those asked for it has started already: one that differs in any field is started anew.
//
// All are safe to repeat but Submit, which is never asked for twice. The caller keeps trying one that fails,
// reporting Stalled, for as long as it is asked for. The comment on each names the event with which it ends.
type Effect interface {
	On() Where
}

// Where names a target or AtHome, and the folder of a gate there if there is one.
type Where struct {
	Target int
	Folder string
}

// On returns where the effect acts.
func (w Where) On() Where { return w }

// homeOnly is embedded in the effects that never concern a peer.
type homeOnly struct{}

func (homeOnly) On() Where { return Where{Target: AtHome} }

// The effects that only observe.
type (
	// Wake ends with Tick when the time has come.
	Wake struct {
		homeOnly
		At time.Time
	}
	// Poll gives Reported after every query of the job's cluster. Submitted completes the handle of home's job.
	Poll struct {
		Where
		Job       string
		Submitted int64
	}
	// Look prompts queries of the cluster, ever more rarely. Changes counts those of the job that have been heard of,
	// since each is worth prompt queries again.
	Look struct {
		Where
		For     Expectation
		Changes int
	}
	// WatchOutput prompts a query of home when the job's output file changes.
	// Urgent says that there are siblings to cancel if it does.
	WatchOutput struct {
		homeOnly
		Urgent bool
	}
	// Listen gives Signalled whenever the folder's links change.
	Listen struct{ Where }
	// Follow brings the output of a job that has begun home as it is written.
	Follow struct{ Where }
)

// An Expectation is what a Look should show.
type Expectation string

// The expectations.
const (
	forEligibility  Expectation = "eligibility"
	forStart        Expectation = "start"
	forConfirmation Expectation = "confirmation"
	forCancel       Expectation = "cancel"
	forChange       Expectation = "change"
)

// The effects on a sibling.
type (
	// Enter gives ClusterFull if the cluster is at max_queued. It ends with Prepared, once the files are there,
	// or with EntryFailed.
	Enter struct{ Where }
	// Submit ends with Submitted, even if it is no longer asked for by then.
	Submit struct{ Where }
	// Search ends with Found. One that is Closing shows whether the queue is clear, after so many Earlier ones.
	Search struct {
		Where
		Closing bool
		Earlier int
	}
	// Refresh ends with Refreshed, within a bounded time.
	Refresh struct{ Where }
	// Grant ends with Signalled or FolderMissing.
	Grant struct {
		Where
		Job string
	}
	// Seal ends with Signalled or FolderMissing.
	Seal struct{ Where }
	// Cancel ends with CancelSent. Searches counts those that have found the jobs still there.
	Cancel struct {
		Where
		Jobs     JobList
		Searches int
	}
	// SetHold holds or releases the winner, or at home its placeholder. It ends with HoldPassed.
	SetHold struct {
		Where
		Job  string
		Held bool
	}
	// Fetch ends with Fetched.
	Fetch struct{ Where }
	// Sweep ends with Swept, after one try.
	Sweep struct{ Where }
)

// TakeClaim ends with Claimed. The caller must finish it before it delivers any other event.
type TakeClaim struct {
	homeOnly
	Number int
	Claim  Claim
}

// The effects on home's job.
type (
	// Park ends with Parked. Claim is the number of the claim that calls for it.
	Park struct {
		homeOnly
		Claim int
	}
	// Repark ends with Reparked, once the job is parked or no longer pending. Tasks may narrow it to some of an array.
	Repark struct {
		homeOnly
		Tasks TaskSet
	}
	// Unpark ends with Unparked.
	Unpark struct{ homeOnly }
	// Announce ends with Announced.
	Announce struct{ homeOnly }
	// Linger ends with Lingered.
	Linger struct{ homeOnly }
	// Finish ends with Finished. Again says that it is for dependents that came after the first.
	Finish struct {
		homeOnly
		Again bool
	}
	// Account ends with Accounted, after one try. Removed says that the placeholder no longer lingers.
	Account struct {
		homeOnly
		Removed bool
	}
)

// The effects of an array's race.
type (
	// StartTask gives the task its race, and that race the assignment of this Round.
	// TaskReported follows whenever its report changes.
	StartTask struct {
		homeOnly
		Index, Round int
	}
	// SuperviseTask takes over from StartTask once the task has its assignment, and passes an order on to it.
	SuperviseTask struct {
		homeOnly
		Index int
		Order Order
	}
	// RecordTask ends with TaskRecorded.
	RecordTask struct {
		homeOnly
		Index int
	}
	// RemoveTask ends with TaskRemoved.
	RemoveTask struct {
		homeOnly
		Index int
	}
	// SetThrottle ends with Throttled.
	SetThrottle struct {
		homeOnly
		Limit int
	}
	// ReadHistory ends with HistoryRead.
	ReadHistory struct {
		homeOnly
		Tasks TaskSet
	}
	// ReleaseDependents ends with DependentsReleased.
	ReleaseDependents struct {
		homeOnly
		Tasks TaskSet
	}
	// CancelTasks ends with CancelSent.
	CancelTasks struct {
		homeOnly
		Tasks TaskSet
	}
	// FinishTasks removes the placeholders of tasks that have succeeded. It ends with TasksFinished.
	FinishTasks struct {
		homeOnly
		Tasks TaskSet
	}
	// AccountTasks ends with TasksAccounted, after one try.
	AccountTasks struct {
		homeOnly
		Tasks TaskSet
	}
)

// An Order is what an array passes on to the races of its tasks, if anything.
type Order string

// The orders.
const (
	StayHomeOrder Order = "stay-home"
	CancelOrder   Order = "cancel"
)

// A JobList is a list of ids that can be compared.
type JobList string

// IDs returns the ids.
func (l JobList) IDs() []string { return strings.Fields(string(l)) }

// A TaskSet is a job.Indices that can be compared.
type TaskSet string

func setOf(tasks job.Indices) TaskSet { return TaskSet(tasks.String()) }

// Indices returns the tasks.
func (t TaskSet) Indices() job.Indices {
	tasks, _ := job.ParseIndices(string(t))
	return tasks
}

// Name returns the kind of an effect, as one word.
func Name(e Effect) string { return strings.ToLower(reflect.TypeOf(e).Name()) }

// Describe returns an effect's name, and those of its fields that are set.
func Describe(e Effect) string {
	text, value := Name(e), reflect.ValueOf(e)
	if where := e.On(); where.Target != AtHome {
		text += fmt.Sprint(" target=", where.Target)
	}
	if where := e.On(); where.Folder != "" {
		text += " " + where.Folder
	}
	// The first field is the one that says where.
	for i := 1; i < value.NumField(); i++ {
		if field := value.Field(i); !field.IsZero() {
			text += fmt.Sprintf(" %s=%v", strings.ToLower(value.Type().Field(i).Name), field)
		}
	}
	return text
}
