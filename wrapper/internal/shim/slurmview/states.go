package slurmview

import (
	"fmt"
	"slices"
	"strings"

	"jobrace/wrapper/internal/store"
)

var stateCodes = map[string]string{
	"BOOT_FAIL": "BF", "CANCELLED": "CA", "COMPLETED": "CD", "CONFIGURING": "CF", "COMPLETING": "CG", "DEADLINE": "DL",
	"FAILED": "F", "NODE_FAIL": "NF", "OUT_OF_MEMORY": "OOM", "PENDING": "PD", "PREEMPTED": "PR", "RUNNING": "R",
	"RESV_DEL_HOLD": "RD", "REQUEUE_FED": "RF", "REQUEUE_HOLD": "RH",
	"REQUEUED": "RQ", "RESIZING": "RS", "SIGNALING": "SI",
	"SPECIAL_EXIT": "SE", "STAGE_OUT": "SO", "STOPPED": "ST", "SUSPENDED": "S", "TIMEOUT": "TO",
}

// baseState returns the state that a filter finds a job by when a flag hides it in the listing.
func baseState(state string) string {
	switch state {
	case "RESV_DEL_HOLD", "REQUEUE_FED", "REQUEUE_HOLD", "REQUEUED", "SPECIAL_EXIT":
		return "PENDING"
	case "CONFIGURING", "RESIZING", "SIGNALING", "STOPPED":
		return "RUNNING"
	}
	return state
}

// Selects reports whether a list of states, in full or as codes, takes in a job in this state.
func Selects(list, state string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToUpper(list), ","), func(item string) bool {
		names := []string{"ALL", state, stateCodes[state], baseState(state), stateCodes[baseState(state)]}
		return slices.Contains(names, item) && item != ""
	})
}

func exitCode(in store.PeerJob) string { return fmt.Sprintf("%d:%d", in.ExitCode, in.Signal) }

// waitStatus is the form in which older releases give an exit code.
func waitStatus(in store.PeerJob) int { return in.ExitCode<<8 | in.Signal }

func reason(in store.PeerJob) string {
	switch {
	case in.Reason != "":
		return in.Reason
	case in.State == "TIMEOUT":
		return "TimeLimit"
	case in.State == "OUT_OF_MEMORY":
		return "OutOfMemory"
	case in.State == "FAILED" && in.Signal != 0:
		return "RaisedSignal"
	case in.State == "FAILED":
		return "NonZeroExitCode"
	}
	return "None"
}
