package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/race"
)

// IsTask reports whether the race is that of one task, whose token is its array's, a dot and its index.
func (r Race) IsTask() bool { return strings.Contains(r.token(), ".") }

// ArrayOf returns the race of a task's array, and the task's index.
func (r Race) ArrayOf() (Race, int) {
	token, digits, _ := strings.Cut(r.token(), ".")
	index, _ := strconv.Atoi(digits)
	return r.store.Race(strings.TrimSuffix(r.ID(), "_"+digits) + "-" + token), index
}

// Task returns the race of one of an array's tasks, whether or not it exists.
func (r Race) Task(index int) Race {
	return r.store.Race(fmt.Sprintf("%s_%d-%s.%[2]d", r.ID(), index, r.token()))
}

// Exists reports whether the race has a record. It fails if that cannot be told.
func (r Race) Exists() (bool, error) {
	_, err := os.Stat(r.file("record.json"))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// AddTask records a task of the array whose record is given. It is safe to repeat, and fails if the
// holder has lost the lease.
func (r Race) AddTask(by Holder, array Record, task job.Job, submitted int64) error {
	record, files := array, r.Task(task.Task.Index)
	record.Job, record.Rules.Token, record.Rules.HeadStart = task, files.token(), 0
	// The array's race watches the event log for all.
	record.Home.Status.Submitted, record.EventLog, record.Targets = submitted, EventLog{}, slices.Clone(record.Targets)
	if record.Home.Place != nil {
		record.Home.Status.Folder = gate.TaskFolder(record.Home.Status.Folder, task.Task.Index)
	}
	for i := range record.Targets {
		record.Targets[i].Out = cmp.Or(record.Targets[i].Out, task.Task.StaysHome)
	}
	if exists, err := files.Exists(); exists || err != nil {
		return err
	}
	_, err := r.store.add(record, filepath.Join(r.store.drafts(by), NewToken()))
	return err
}

// Activate has an agent take the race up.
func (r Race) Activate() error { return touch(r.marker()) }

// IsAnchor reports whether the task has been made its array's anchor.
func (r Race) IsAnchor() bool {
	array, index := r.ArrayOf()
	standing, _ := os.Readlink(array.file("anchor"))
	return standing == strconv.Itoa(index)
}

// DecideAnchor proposes a task as its array's anchor, and reports whether it is.
func (r Race) DecideAnchor() (bool, error) {
	array, index := r.ArrayOf()
	if standing, err := os.Readlink(array.file("anchor")); err == nil {
		return standing == strconv.Itoa(index), nil
	}
	standing, err := atomicfile.Decide(array.file("anchor"), strconv.Itoa(index))
	return standing == strconv.Itoa(index), err
}

// RecordTask adds the peer job of a settled task to its array's results, so that an array keeps one file and not one
// folder for each task. A line holds the index, the time, and the peer job as JSON.
func (r Race) RecordTask(index int) error {
	in, onPeer := r.Task(index).PeerJob()
	if !onPeer && in.Cluster == "" {
		return nil
	}
	data, err := json.Marshal(in.PeerJob)
	if err != nil {
		return err
	}
	return appendLine(r.file("tasks"), fmt.Sprintf("%d %d %s", index, time.Now().Unix(), data))
}

// recordedTasks returns the peer jobs in an array's results:
// those that wanted picks by index and by when they were filed.
func (r Race) recordedTasks(wanted func(index int, filed time.Time) bool) (peerJobs []PeerJob) {
	results, err := os.ReadFile(r.file("tasks"))
	if err != nil {
		return nil
	}
	record, _ := r.Record()
	anchor, _ := os.Readlink(r.file("anchor"))
	for line := range bytes.Lines(results) {
		fields := bytes.SplitN(line, []byte(" "), 3)
		if len(fields) < 3 {
			continue
		}
		index, _ := strconv.Atoi(string(fields[0]))
		seconds, _ := strconv.ParseInt(string(fields[1]), 10, 64)
		filed := time.Unix(seconds, 0)
		if string(fields[0]) == anchor {
			filed = r.changed()
			if r.IsActive() {
				filed = time.Now()
			}
		}
		in := r.peerJob(record, race.PeerJob{})
		if wanted(index, filed) && json.Unmarshal(fields[2], &in.PeerJob) == nil {
			peerJobs = append(peerJobs, in)
		}
	}
	return peerJobs
}

// summaryByArray describes a task that has no race of its own, yet or any more.
func (r Race) summaryByArray() (race.Summary, error) {
	files, index := r.ArrayOf()
	record, err := files.Record()
	if err != nil {
		return race.Summary{}, err
	}
	state, err := files.State(record)
	if state.Array == nil || !state.Array.All.Has(index) {
		return race.Summary{}, errors.Join(err, fmt.Errorf("job %s has no such task", files.ID()))
	}
	var in race.PeerJob
	for _, filed := range files.recordedTasks(func(i int, _ time.Time) bool { return i == index }) {
		in = filed.PeerJob
	}
	summary := state.TaskSummary(index, in)
	summary.ID = fmt.Sprintf("%s%s%d", files.ID(), scheduler.Named(record.Job.Dialect).TaskSeparator, index)
	summary.Name = record.Job.Name
	return summary, err
}

// Remove deletes a settled race, unless the holder has lost the lease. It is safe to repeat.
func (r Race) Remove(by Holder) error {
	removed := filepath.Join(r.store.drafts(by), NewToken())
	if err := os.Rename(r.file(""), removed); err != nil && exists(r.file("")) {
		return err
	}
	os.Remove(r.listing())
	return os.RemoveAll(removed)
}

// AskToThrottle leaves a request to limit an array to that many tasks at a time.
func (r Race) AskToThrottle(tasks int) error {
	return atomicfile.Write(r.file("throttle"), []byte(strconv.Itoa(tasks)))
}

// TakeThrottleRequest returns the request that AskToThrottle left, once.
func (r Race) TakeThrottleRequest() (race.ThrottleAsked, bool) {
	data, err := os.ReadFile(r.file("throttle"))
	if err != nil {
		return race.ThrottleAsked{}, false
	}
	limit, err := strconv.Atoi(string(data))
	return race.ThrottleAsked{Limit: limit}, os.Remove(r.file("throttle")) == nil && err == nil
}

// Array returns the progress of a race that spreads an array, or nil.
func (r Race) Array() *race.Array {
	record, err := r.Record()
	if err != nil || !record.Spreads() {
		return nil
	}
	state, _ := r.State(record)
	return state.Array
}

// Spreads reports whether the submission is an array whose tasks get races: to go to peers, or to have their files
// brought from a remote home.
func (r Record) Spreads() bool {
	return r.Job.Array != nil && (r.StaysHome == "" || r.Home.Place != nil)
}

// initial returns the race's state at submission.
func (r Record) initial() race.State {
	state := race.New(r.Rules, r.Home, r.Targets, r.SubmittedAt)
	if r.Job.Task != nil {
		state.Task = &race.Task{}
	}
	if !r.Spreads() {
		return state
	}
	sizes := make([]int, len(r.Targets))
	for i, target := range r.Targets {
		cluster, _ := r.Federation.Cluster(target.Cluster)
		sizes[i] = max(cluster.MaxQueued/max(len(cluster.Variants), 1), 1)
	}
	return race.NewArray(state, *r.Job.Array, sizes)
}

// HasOutstayed reports whether the job is an array that ended so long ago that home would have forgotten it, had it run
// there. Home still lists the placeholders that were removed then, as cancelled tasks.
func (s Store) HasOutstayed(id string) (outstayed bool) {
	for _, r := range s.racesOf(s.list("standins"), []string{id}) {
		if record, err := r.Record(); err == nil && r.ID() == id && record.Spreads() {
			state, _ := r.State(record)
			until := state.Home.Stay.Until
			outstayed = state.Outcome != nil && !until.IsZero() && time.Now().After(until)
		}
	}
	return outstayed
}
