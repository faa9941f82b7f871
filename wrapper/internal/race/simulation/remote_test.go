package simulation

import (
	"strconv"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// homeFolder is that of a remote home's gate, which needs no verdict.
const homeFolder = "/attempts/r.home"

// homeMemory is how long a remote home without accounts knows a job that has run there.
const homeMemory = longestHiding + 10*time.Second

// folderAtHome names the folder of a race's job at a remote home.
func (w *world) folderAtHome(index int) string {
	if w.tasks == 0 || index == wholeJob {
		return homeFolder
	}
	return gate.TaskFolder(homeFolder, index)
}

func (w *world) passHomeGate(u *unit) {
	if !w.remote {
		return
	}
	f := w.folder(w.folderAtHome(u.index))
	if array := w.folder(homeFolder); w.tasks > 0 {
		f.exists = true
		array.tally++
		w.ring(array)
	}
	w.signal(f, &f.start, gate.Began, computeNode)
	u.startHidden = f.start.hiddenUntil > 0
}

func (w *world) recordExitAtHome(u *unit, code int) {
	if f, run := w.folders[w.folderAtHome(u.index)], u.atHome.Restarts; w.remote && f.exists {
		f.exits = append(f.exits, make([]link, max(run+1-len(f.exits), 0))...)
		w.signal(f, &f.exits[run], strconv.Itoa(code), computeNode)
	}
}

func (w *world) isForgottenAtHome(u *unit) bool {
	j := &u.atHome
	return w.home.forgets && j.Started && j.State.Ended() && w.now > j.endedAt+homeMemory
}

// knownAtHome leaves out the tasks that home has forgotten.
func (w *world) knownAtHome() job.Tasks {
	tasks := w.home.tasks
	for i := 0; w.home.forgets && i < len(w.units); i++ {
		if w.isForgottenAtHome(&w.units[i]) {
			for _, set := range []*job.Indices{&tasks.Completed, &tasks.Failed, &tasks.Cancelled} {
				include(set, i, false)
			}
		}
	}
	return tasks
}

// tasksWithFolders is gate.BegunTasks.
func (w *world) tasksWithFolders() (begun job.Indices) {
	for i := 0; w.remote && i < w.tasks; i++ {
		include(&begun, i, w.folder(w.folderAtHome(i)).exists)
	}
	return begun
}

// fetchFromHome brings files only if the gate is known to have been passed, as on a peer.
func (op *operation) fetchFromHome() race.Event {
	w, u := op.runner.w, op.runner.unit
	signals := w.signals(op.folder, op.runner.agent.node).Merge(op.state.Home.Signals)
	u.filesHome = u.filesHome || u.winner == nil && u.atHome.State.Ended() && signals.Start == gate.Began
	return race.Fetched{Folder: op.Folder, Signals: signals}
}

func (op *operation) sweepAtHome() race.Event {
	w := op.runner.w
	for i := range w.units {
		u := &w.units[i]
		// A task's folder is made anew if it begins. Only its array's holds the gate.
		isPlaceholder := u.atHome.succeeded || w.tasks > 0 && u.atHome.Parked
		if (op.runner.unit == nil || op.runner.unit == u) && !u.atHome.State.Ended() && !isPlaceholder {
			w.fail("the folder of home's job was removed while that could still run")
		}
	}
	w.removeFolder(op.folder)
	return race.Swept{Folder: op.Folder}
}

// checkFetchedFromHome is promise 4 for a job that has run on a remote home, and is reported ended.
func (w *world) checkFetchedFromHome(u *unit) {
	if !w.remote || !u.begun || u.winner != nil || u.filesHome {
		return
	}
	switch {
	case u.startHidden && u.atHome.State == job.Cancelled:
		w.waive(cancelledUnseen)
	case u.startHidden && w.clockSteps > 0:
		w.waive(waitCutShort)
	case u.claimed && u.purged && w.isForgottenAtHome(u):
		w.waive(claimedFolderGone)
	default:
		w.fail("promise 4: the job was reported ended before its files had come from a remote home")
	}
}
