package shim

import (
	"errors"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

const rereadEvery = 200 * time.Millisecond

// Await carries out --race-wait and --wait, and returns the exit status.
// waitReal returns the real command's status and stopReal ends it; both are nil if there is no real command.
func Await(call *intake.Call, r store.Race, waitReal func() int, stopReal func()) int {
	hintAtRace(call.Store, call.Record)
	var exited chan int
	if waitReal != nil {
		if !call.Line.Race.Has("race-wait") && !call.Request.Has("wait") {
			return waitReal()
		}
		exited = make(chan int, 1)
		go func() { exited <- waitReal() }()
	}
	if call.Line.Race.Has("race-wait") {
		if status := awaitStart(call, r); status != 0 {
			return status
		}
	}
	switch {
	case call.Request.Has("wait"):
		return awaitEnd(call, r, exited, stopReal)
	case exited == nil:
		return 0
	}
	return <-exited
}

// follow returns the race's next summary. It also revives an agent that has been killed.
func follow(call *intake.Call, r store.Race) (race.Summary, error) {
	time.Sleep(rereadEvery)
	if r.IsActive() {
		_ = call.Store.Notify()
	}
	summary, err := r.Summary()
	if errors.As(err, &store.DamagedError{}) {
		err = nil
	}
	return summary, err
}

// awaitEnd trusts the real command about a job that ran at home. About a placeholder it would say 0.
func awaitEnd(call *intake.Call, r store.Race, exited <-chan int, stopReal func()) int {
	hasReal := exited != nil
	realStatus, realEnded := 0, false
	for {
		select {
		case realStatus = <-exited:
			realEnded = true
			_ = call.Store.AskToLook(store.ThisCluster)
		default:
		}
		claims, _ := r.Claims()
		peerHasIt := len(claims) > 0 && claims[len(claims)-1].Target != race.AtHome || call.Record.Rules.HomeOut
		if array := r.Array(); array != nil && array.Dealt {
			peerHasIt = true
		}
		if realEnded && !peerHasIt {
			return realStatus
		}
		summary, err := follow(call, r)
		switch {
		case err != nil:
			return Fail(err)
		case !summary.Ended() || hasReal && !peerHasIt:
			continue
		case hasReal:
			stopReal()
		}
		if in, onPeer := r.PeerJob(); onPeer && in.Signal != 0 {
			return 1
		}
		return waitStatus(summary)
	}
}

// waitStatus is what sbatch --wait exits with.
func waitStatus(summary race.Summary) int {
	switch {
	case summary.State == string(job.Completed) || summary.State == string(job.Cancelled) && summary.Winner == "":
		return 0
	case summary.State == string(job.Failed) && summary.ExitCode != nil && *summary.ExitCode != 0:
		return *summary.ExitCode
	}
	return 1
}
