package slurmcmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
)

// spreading returns the race of an array that has not ended.
func (c command) spreading(id string) (store.Race, bool) {
	races := c.Store.ActiveRaces([]string{id})
	i := slices.IndexFunc(races, func(r store.Race) bool { return r.ID() == id && r.Array() != nil })
	if i < 0 {
		return store.Race{}, false
	}
	return races[i], true
}

// separateTasks replaces each target that takes in tasks that are on peers by those tasks, one by one, and the
// rest. A placeholder whose task has ended is left out, since it may be its array's anchor.
func (c command) separateTasks(targets []string, peerJobs map[string]store.PeerJob) (separate []string) {
	elsewhere := slurmview.TasksByArray(peerJobs)
	for _, target := range targets {
		id, tasks := job.SplitTasks(target)
		r, spreads := c.spreading(id)
		if !spreads || elsewhere[id].IsZero() || !tasks.IsZero() && tasks.Intersect(elsewhere[id]).IsZero() {
			separate = append(separate, target)
			continue
		}
		array := r.Array()
		if tasks.IsZero() {
			tasks = array.All
		}
		for index := range tasks.Intersect(elsewhere[id]).All() {
			if name := fmt.Sprint(id, "_", index); peerJobs[name].Ended.IsZero() {
				separate = append(separate, name)
			}
		}
		// One argument may be only so long.
		for some := range slices.Chunk(slices.Collect(tasks.Without(elsewhere[id]).Without(array.Over).All()), 10_000) {
			separate = append(separate, job.JoinTasks(id, job.IndicesOf(some...)))
		}
	}
	return separate
}

// throttleArray takes a new ArrayTaskThrottle out of an update of one array that spreads, and has the agent
// divide it among the clusters. It returns the rest of the order.
func (c command) throttleArray(order jobOrder) (jobOrder, error) {
	i := slices.IndexFunc(order.settings, func(setting string) bool { return sets(setting, "arraytaskthrottle") })
	if order.verb != "update" || i < 0 || len(order.targets) != 1 {
		return order, nil
	}
	id, _ := job.SplitTasks(order.targets[0])
	_, value, _ := strings.Cut(order.settings[i], "=")
	limit, err := strconv.ParseUint(value, 10, 31)
	r, spreads := c.spreading(id)
	if !spreads || err != nil {
		return order, nil //nolint:nilerr // the real command says what is wrong with the value
	}
	if err := errors.Join(r.AskToThrottle(int(limit)), c.Store.Notify()); err != nil {
		return order, err
	}
	order.settings = slices.Delete(slices.Clone(order.settings), i, i+1)
	if pause.Until(store.DecisionPatience, store.RereadEvery, func() bool {
		array := r.Array()
		return array == nil || !r.IsActive() || array.Throttle.Limit == int(limit) && !array.Throttle.Pending
	}) {
		return order, nil
	}
	return order, fmt.Errorf("job %s does not have its new throttle yet; see `jobrace status %[1]s`", id)
}
