package shim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"jobrace/wrapper/internal/slurmview"
	"jobrace/wrapper/internal/store"
)

func (c command) queuedStandIns(ids []string) map[string]store.StandIn {
	standIns := c.Store.QueuedStandIns()
	maps.DeleteFunc(standIns, func(id string, _ store.StandIn) bool { return ids != nil && !slices.Contains(ids, id) })
	return standIns
}

func squeue(c command) int {
	args := slurmview.SqueueSyntax.Parse(c.args)
	ids, listsJobs := slurmview.SqueueSelection(args)
	interval, _ := strconv.Atoi(args.Get("iterate", "0"))
	active, _ := c.Store.Active()
	// A listing that repeats may outlast a race that has no winner yet.
	if !listsJobs || args.Has("iterate") && interval <= 0 || len(c.queuedStandIns(ids)) == 0 && (interval == 0 || len(active) == 0) {
		return c.execReal()
	}
	for {
		output, awaited, err := c.view(c.queuedStandIns(ids)).Squeue(args)
		for _, in := range awaited {
			if !in.Race.IsActive() {
				_ = in.Race.Reopen()
			}
		}
		if status := c.show(output, err); status != 0 || interval == 0 {
			return status
		}
		fmt.Println()
		time.Sleep(time.Duration(interval) * time.Second)
		_ = c.Store.Resume()
	}
}

func sacct(c command) int {
	args := slurmview.SacctSyntax.Parse(c.args)
	view := c.view(nil)
	window, listsJobs := slurmview.SacctSelection(args, view.Now)
	if listsJobs {
		view.StandIns = c.Store.StandIns(window.IDs, window.From)
	}
	if len(view.StandIns) == 0 {
		return c.execReal()
	}
	return c.show(view.Sacct(args, window))
}
