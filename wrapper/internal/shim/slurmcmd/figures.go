package slurmcmd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/shim/winner"
	"jobrace/wrapper/internal/ui"
)

// sstat lists the jobs at home first, and then asks the winners of the others.
func sstat(c command) (status int) {
	args := slurmview.SstatSyntax.Parse(c.args)
	items := slurmview.SstatSelection(args)
	if items == nil {
		return c.execReal()
	}
	peerJobs := c.queuedPeerJobs(slurmview.JobIDs(items...))
	var atHome, elsewhere []string
	for _, item := range items {
		named, step := slurmview.JobID(item), item[strings.IndexByte(item+".", '.'):]
		before := len(elsewhere)
		for _, id := range slices.Sorted(maps.Keys(peerJobs)) {
			in := peerJobs[id]
			runs := in.Cluster != "" && !in.Started.IsZero() && in.Ended.IsZero()
			if runs && (id == named || strings.HasPrefix(id, named+"_")) {
				elsewhere = append(elsewhere, id+step)
			}
		}
		if _, spreads := c.spreading(named); spreads || len(elsewhere) == before {
			atHome = append(atHome, item)
		}
	}
	if elsewhere == nil {
		return c.execReal()
	}
	hasHeader := args.Has("noheader")
	if atHome != nil {
		if status := c.runReal(append(args.Without("jobs"), "--jobs="+strings.Join(atHome, ","))); status != 0 {
			return status
		}
		hasHeader = true
	}
	for _, item := range elsewhere {
		id, step, _ := strings.Cut(item, ".")
		sample, failure := winner.Sample(id, slurmview.SampleOptions(args))
		if failure != 0 {
			status = failure
			continue
		}
		header, rows, err := slurmview.Sstat(args, peerJobs[id], step, sample)
		if err != nil {
			return ui.Fail(err)
		}
		if !hasHeader {
			rows, hasHeader = header+rows, true
		}
		fmt.Print(rows)
		if step != "" && strings.TrimPrefix(rows, header) == "" {
			ui.Fail(fmt.Errorf("step %s is not running", item))
		}
	}
	return status
}

// seff needs no real one for a job that a peer won.
func seff(c command) int {
	if len(c.args) == 1 {
		view := c.view(c.Store.PeerJobs(slurmview.JobIDs(c.args[0]), time.Time{}))
		view.Run = func(args []string) (string, error) { return c.Query("sacct", args) }
		if len(view.PeerJobs) > 0 {
			restore := withoutPreferences()
			report, err := view.Seff(c.args[0])
			restore()
			if !errors.Is(err, slurmview.ErrUncorrected) {
				return c.show(report, err)
			}
		}
	}
	if c.Commands == (machine.Local{}) && machine.FindReal("seff").Path == "" {
		return LacksSeff()
	}
	return c.execReal()
}

// LacksSeff answers where Slurm has no seff. It fails no job, since a script that looks for seff finds the shim.
func LacksSeff() int {
	ui.Fail(errors.New("this cluster has no seff, and jobrace's reports only on the jobs that a peer won"))
	if os.Getenv("SLURM_JOB_ID") != "" {
		return 0
	}
	const notFound = 127
	return notFound
}
