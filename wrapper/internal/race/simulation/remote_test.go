package simulation

import (
	"strconv"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// homeFolder is that of a remote home's gate, which needs no verdict.
const homeFolder = "/attempts/r.home"

func (w *world) passHomeGate() {
	if f := w.folders[homeFolder]; w.remote {
		w.signal(f, &f.start, gate.Began, computeNode)
		w.home.startHidden = f.start.hiddenUntil > 0
	}
}

func (w *world) recordExitAtHome(u *unit, code int) {
	if f, run := w.folders[homeFolder], u.atHome.Restarts; w.remote && f.exists {
		f.exits = append(f.exits, make([]link, max(run+1-len(f.exits), 0))...)
		w.signal(f, &f.exits[run], strconv.Itoa(code), computeNode)
	}
}

// fetchFromHome brings files only if the gate is known to have been passed, as on a peer.
func (op *operation) fetchFromHome() race.Event {
	w, u := op.runner.w, op.runner.unit
	signals := w.signals(op.folder, op.runner.agent.node).Merge(op.state.Home.Signals)
	u.filesHome = u.filesHome || u.winner == nil && u.atHome.State.Ended() && signals.Start == gate.Began
	return race.Fetched{Folder: op.Folder, Signals: signals}
}

func (op *operation) sweepAtHome() race.Event {
	w, u := op.runner.w, op.runner.unit
	if !u.atHome.State.Ended() && !u.atHome.succeeded {
		w.fail("the folder of home's job was removed while that could still run")
	}
	w.removeFolder(op.folder)
	return race.Swept{Folder: op.Folder}
}

// checkFetchedFromHome is promise 4 for a job that has run on a remote home, and is reported ended.
func (w *world) checkFetchedFromHome(u *unit) {
	if !w.remote || !u.begun || u.winner != nil || u.filesHome {
		return
	}
	switch hidden := w.home.startHidden; {
	case hidden && u.atHome.State == job.Cancelled:
		w.waive(cancelledUnseen)
	case hidden && w.clockSteps > 0:
		w.waive(waitCutShort)
	default:
		w.fail("promise 4: the job was reported ended before its files had come from a remote home")
	}
}
