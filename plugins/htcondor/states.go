package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
)

// The values of JobStatus.
const (
	idle = iota + 1
	running
	removed
	completed
	held
	sendingOutput
	suspended
	failed
	blocked
	preparing
)

const (
	// invalidImage is the HoldReasonCode of a job whose Docker image could not be pulled.
	invalidImage = 35
	// yieldsAttribute marks a sibling that removes itself if its first run is held for that.
	yieldsAttribute = "JobraceYields"
)

func statusOf(ad condor.Ad) job.Status {
	code := ad.Int("JobStatus")
	status := job.Status{
		SubmitTime: condor.SubmitTime(ad), Started: ad.Int("JobRunCount") > 0 || wasRouted(ad),
		Restarts: max(int(ad.Int("NumJobStarts"))-1, 0),
	}
	switch {
	case code == removed:
		status.State = job.Cancelled
	// A placeholder that has been given its result ends at the schedd's next pass.
	case code == completed || code == failed || ad.Is("IsNoopJob"):
		status.EndTime = ad.Int("CompletionDate")
		if ad.Is("ExitBySignal") {
			setExit(&status, 0, int(ad.Int("ExitSignal")))
		} else {
			setExit(&status, int(ad.Int("ExitCode")), 0)
		}
	case code == idle || code == preparing:
		status.State, status.Parked = job.Pending, parked(ad)
	case code == blocked:
		// The schedd may start it with no further look at MaxHosts.
		const why = "it has a slot, and waits for its common input files"
		status.State, status.Blocked, status.Reason = job.Pending, why, why
	case code == held && ad.Is(yieldsAttribute) && ad.Int("HoldReasonCode") == invalidImage &&
		ad.Int("NumJobStarts") <= 1:
		// It ends at the schedd's next pass, and home's job must not take on the hold.
		status.State, status.Started = job.Running, true
	case code == held:
		status.State, status.Parked = job.Pending, parked(ad)
		status.Held, status.Blocked, status.Reason = true, "held", holdReason(ad.Text("HoldReason"))
	case code == running || code == sendingOutput || code == suspended:
		status.State, status.Started = job.Running, true
	}
	if status.Started && status.State != job.Pending {
		slot := cmp.Or(ad.Text("RemoteHost"), ad.Text("LastRemoteHost"))
		status.Nodes, status.StartTime = slot[strings.LastIndexByte(slot, '@')+1:], ad.Int("JobCurrentStartDate")
	}
	return status
}

func setExit(status *job.Status, code, signal int) {
	status.State, status.ExitCode, status.Signal = job.Completed, code, signal
	if code != 0 || signal != 0 {
		status.State, status.Native = job.Failed, "FAILED"
	}
}

var gateComplaint = regexp.MustCompile(`jobrace: (.*?) \(end\)`)

// holdReason returns the gate's own words, if HTCondor's account of a hold has any.
func holdReason(text string) string {
	if match := gateComplaint.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	if strings.Contains(text, gateScheme) {
		return gateRefused + text
	}
	return text
}

var (
	exitLine = regexp.MustCompile(`\((return value|signal) (\d+)\)`)
	// holdEnds holds what Slurm would call the end of a job that was held with that code, and then removed.
	holdEnds = map[int]string{34: "OUT_OF_MEMORY", 46: "TIMEOUT", 47: "TIMEOUT"}
)

// readJournal returns what a user log says of a job: whether it has started, and how it has ended, if it has.
func readJournal(journal, id string) (status job.Status) {
	var holdText string
	var holdCode, starts int
	for _, event := range strings.SplitAfter(journal, "\n...\n") {
		is := func(code int) bool {
			return strings.HasPrefix(event, condor.EventStart(code, id)) && strings.HasSuffix(event, "\n...\n")
		}
		lines := strings.Split(event, "\n")
		switch match := exitLine.FindStringSubmatch(event); {
		case is(condor.Executing):
			status.Started, status.Restarts, starts = true, starts, starts+1
		case is(condor.Held):
			holdText = holdReason(strings.TrimSpace(lines[1]))
			_, _ = fmt.Sscanf(strings.TrimSpace(lines[2]), "Code %d", &holdCode)
		case is(condor.Released):
			holdText = ""
		case is(condor.Aborted) && holdText != "" && strings.Contains(event, "PeriodicRemove"):
			status.State, status.Native, status.Reason = job.Failed, cmp.Or(holdEnds[holdCode], "FAILED"), holdText
			if holdCode == invalidImage && starts <= 1 {
				status.Native = job.LaunchFailed
			}
		case is(condor.Aborted):
			status.State = job.Cancelled
		case is(condor.Terminated) && match != nil:
			number, _ := strconv.Atoi(match[2])
			if match[1] == "signal" {
				setExit(&status, 0, number)
			} else {
				setExit(&status, number, 0)
			}
		}
	}
	return status
}
