package slurmcmd

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
)

func (c command) queuedPeerJobs(ids []string) map[string]store.PeerJob {
	return c.Store.QueuedPeerJobs(ids, c.QueueMemory)
}

func squeue(c command) int {
	args := slurmview.SqueueSyntax.Parse(c.args)
	ids, listsJobs := slurmview.SqueueSelection(args)
	interval, _ := strconv.Atoi(args.Get("iterate", "0"))
	if !listsJobs || args.Has("iterate") && interval <= 0 {
		return c.execReal()
	}
	if byID, changed := c.withJobIDs(ids); changed {
		return squeue(byID)
	}
	peerJobs := c.queuedPeerJobs(ids)
	// A listing that repeats may outlast a race that has no winner yet.
	mayBeWon := interval > 0 && len(c.Store.ActiveRaces(ids)) > 0
	if len(peerJobs) == 0 && !mayBeWon && len(c.Store.ParkedRaces(ids)) == 0 {
		return c.execReal()
	}
	for ; ; peerJobs = c.queuedPeerJobs(ids) {
		if len(slurmview.TasksByArray(peerJobs)) > 0 {
			// A list of tasks that is cut short would hide placeholders.
			_ = os.Setenv("SLURM_BITSTR_LEN", "0")
		}
		view := c.view(peerJobs)
		view.OwnHolds = job.Select(c.ownHolds(ids, peerJobs))
		output, awaited, err := view.Squeue(args)
		for _, in := range awaited {
			if !in.Race.IsActive() && !in.Race.IsTask() {
				_ = in.Race.Reopen()
			}
		}
		if len(awaited) > 0 {
			_ = c.Store.AskToLook(c.Name)
		}
		if status := c.show(output, err); status != 0 || interval == 0 {
			return status
		}
		fmt.Println()
		time.Sleep(time.Duration(interval) * time.Second)
		_ = c.Store.NotifyIfActive()
	}
}

func sacct(c command) int {
	args := slurmview.SacctSyntax.Parse(c.args)
	view := c.view(nil)
	window, listsJobs := slurmview.SacctSelection(args, view.Now)
	if byID, changed := c.withJobIDs(window.IDs); changed {
		return sacct(byID)
	}
	if listsJobs {
		view.PeerJobs = c.Store.PeerJobs(window.IDs, window.From)
	}
	if len(view.PeerJobs) == 0 {
		return c.execReal()
	}
	return c.show(view.Sacct(args, window))
}
