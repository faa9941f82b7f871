package shim

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"jobrace/wrapper/internal/slurmview"
	"jobrace/wrapper/internal/store"
)

func (c command) queuedStandIns(ids []string) map[string]store.StandIn {
	return c.Store.QueuedStandIns(ids, c.QueueMemory)
}

func squeue(c command) int {
	args := slurmview.SqueueSyntax.Parse(c.args)
	ids, listsJobs := slurmview.SqueueSelection(args)
	interval, _ := strconv.Atoi(args.Get("iterate", "0"))
	if !listsJobs || args.Has("iterate") && interval <= 0 {
		return c.execReal()
	}
	standIns := c.queuedStandIns(ids)
	// A listing that repeats may outlast a race that has no winner yet.
	if len(standIns) == 0 && (interval == 0 || len(c.Store.ActiveRaces(ids)) == 0) {
		return c.execReal()
	}
	for ; ; standIns = c.queuedStandIns(ids) {
		if len(slurmview.TasksByArray(standIns)) > 0 {
			// A list of tasks that is cut short would hide placeholders.
			_ = os.Setenv("SLURM_BITSTR_LEN", "0")
		}
		output, awaited, err := c.view(standIns).Squeue(args)
		for _, in := range awaited {
			if !in.Race.IsActive() && !in.Race.IsTask() {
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
