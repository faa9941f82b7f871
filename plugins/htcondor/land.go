package main

import (
	"context"
	_ "embed" // for the scripts
	"fmt"
	"path"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

var (
	//go:embed changes.bash
	changesScript string
	//go:embed land.bash
	landScript string
)

const (
	// landProgram is in the attempt's folder of a carried job only.
	landProgram = "land"
	// asideMark follows the name of a file that could not be merged with another. A fetch brings it, and says so.
	asideMark = ".jobrace-aside-"
)

// lander returns the script that lands the job's changes.
func (s *sibling) lander() string {
	return fmt.Sprintf("#!/bin/bash\n%saside=%s\nwrites=(%s)\n", s.folders(),
		shell.Quote(asideMark+s.Job.ID), shell.Join(s.Writes...)) + changesScript + landScript
}

// folders returns the settings that name the job's folder, the attempt's, the spool and its lock.
func (s *sibling) folders() string {
	spool := path.Dir(path.Dir(s.Folder))
	return fmt.Sprintf("dir=%s\nfolder=%s\nspool=%s\nlock=%s\n",
		shell.Quote(s.Job.Dir), shell.Quote(s.Folder), shell.Quote(spool), shell.Quote(gate.LandingLock(spool)))
}

// land puts in place what the carried jobs that have ended sent back, and corrects their statuses.
// Such a job has not ended until its files are in place, and has failed if they did not all come.
func land(ctx context.Context, cluster backend.Cluster, statuses []job.Status) error {
	var commands []string
	var ended []*job.Status
	for i, status := range statuses {
		if isAttempt(status.Handle) && status.State.Ended() && status.Started {
			program := shell.Quote(path.Join(status.Folder, landProgram))
			commands = append(commands,
				fmt.Sprintf("if [ -e %[1]s ]; then bash %[1]s 2>&1 || echo failed; else echo whole; fi", program))
			ended = append(ended, &statuses[i])
		}
	}
	answers, err := askWithin(ctx, cluster, packingPatience, commands...)
	for i, answer := range answers {
		status, lines := ended[i], strings.Split(strings.TrimSpace(answer), "\n")
		exited := status.State == job.Completed || status.ExitCode != 0 || status.Signal != 0
		switch verdict := lines[len(lines)-1]; {
		case verdict == "whole" || verdict == "partial" && !exited:
		case verdict == "partial":
			status.State, status.Native, status.ExitCode, status.Signal = job.Failed, "NODE_FAIL", 0, 0
			status.Reason = "its files could not be gathered on the node, and did not come back"
		default:
			status.State, status.Reason = job.Pending, "it has ended, but its files cannot be put in place: "+lines[0]
		}
	}
	return err
}
