package race

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/placement"
)

// TestRandomHistories drives Step through a model of the clusters, with kills, lost answers, twins, dying
// gates, holds, cancels, requests to stay home and at times a second agent. The script begins at most once; once the faults stop,
// the race settles with the script run and nothing left queued.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(3000) {
		w := newWorld(t, seed)
		for range 20 + w.IntN(250) {
			w.advance(true)
		}
		w.agents, w.home.Blocked = w.agents[:1], ""
		w.restart(w.agents[0])
		for steps := 0; len(w.agents[0].effects) > 0; steps++ {
			if w.advance(false); steps > 5000 {
				w.fail("it never settles")
			}
		}
		switch outcome := w.agents[0].state.Outcome; {
		case outcome == nil || !w.home.State.Ended():
			w.fail("it settled too soon")
		case w.runs == 0 && !w.userCancelled && !w.rules.HomeOut && !w.rivalled:
			w.fail("the job was lost")
		case outcome.State == job.Completed && w.runs == 0:
			w.fail("a job that never ran is completed")
		case !w.rivalled && slices.ContainsFunc(w.jobs, func(j *job.Status) bool { return !j.State.Ended() }):
			w.fail("it left an orphan")
		}
	}
}

type world struct {
	*rand.Rand
	t       *testing.T
	seed    uint64
	now     time.Time
	rules   Rules
	home    job.Status
	jobs    []*job.Status
	folders map[string]*gate.Signals
	claims  []Claim
	disk    State
	agents  []*simulatedAgent
	// rivalled says that two agents ran, which may cost a sibling's record but never a second run.
	rivalled, userCancelled bool
	runs                    int
	history                 []string
}

type simulatedAgent struct {
	state   State
	effects []Effect
	// answers have been given by the clusters and not yet heard; asked holds their effects.
	answers []Event
	asked   []Effect
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, now: time.Unix(0, 0).UTC(), folders: map[string]*gate.Signals{}}
	w.rules = Rules{Token: "r", GateTimeout: time.Minute, Placeholder: !w.chance(10), HomeOut: w.chance(5)}
	w.home = job.Status{Handle: job.Handle{ID: "home"}, State: job.Pending, Parked: w.rules.HomeOut}
	w.disk = New(w.rules, Home{Status: w.home}, make([]Lane, 2), w.now)
	w.agents = []*simulatedAgent{{}}
	if w.rivalled = w.chance(4); w.rivalled {
		w.agents = append(w.agents, &simulatedAgent{})
	}
	for _, a := range w.agents {
		w.restart(a)
	}
	return w
}

func (w *world) chance(oneIn int) bool { return w.IntN(oneIn) == 0 }

func (w *world) fail(why string) {
	w.t.Fatalf("seed %d: %s\n%s\n%v", w.seed, why, strings.Join(w.history[max(0, len(w.history)-60):], "\n"), w.agents[0].effects)
}

func (w *world) restart(a *simulatedAgent) {
	*a = simulatedAgent{state: w.disk}
	w.hear(a, Resumed{Claims: w.claims})
}

func (w *world) hear(a *simulatedAgent, event Event) {
	w.history = append(w.history, fmt.Sprintf("%d %T%+v", slices.Index(w.agents, a), event, event))
	before := a.effects
	a.state, a.effects = Step(a.state, w.now, event)
	w.disk = a.state
	for _, e := range before {
		// A submission that is dropped before its turn still answers.
		if e.Do == Submit && !slices.Contains(a.effects, e) && !slices.Contains(a.asked, e) {
			a.answers, a.asked = append(a.answers, Submitted{Folder: e.Folder, Failure: TryLater, Reason: "dropped"}), append(a.asked, e)
		}
	}
	for _, e := range a.effects {
		if e.Do == TakeClaim {
			if e.N > len(w.claims) {
				w.claims = append(slices.Clone(w.claims), Claim{Lane: e.Lane, Job: e.Job, Folder: e.Folder})
			}
			w.hear(a, Claimed{Claims: w.claims})
			return
		}
	}
}

func (w *world) advance(faulty bool) {
	a := w.agents[w.IntN(len(w.agents))]
	switch roll := w.IntN(100); {
	case roll < 40 && len(a.effects) > 0:
		if e := a.effects[w.IntN(len(a.effects))]; !slices.Contains(a.asked, e) {
			answer := w.perform(e, faulty)
			if answer != nil && (e.Do == Submit || !faulty || !w.chance(6)) {
				a.answers, a.asked = append(a.answers, answer), append(a.asked, e)
			}
		}
	case roll < 75 && len(a.answers) > 0:
		i := w.IntN(len(a.answers))
		answer := a.answers[i]
		a.answers = slices.Delete(a.answers, i, i+1)
		w.hear(a, answer)
		a.asked = slices.Delete(a.asked, i, i+1)
	case roll < 92 && len(w.jobs) > 0:
		w.moveJob(w.jobs[w.IntN(len(w.jobs))], faulty)
	case roll < 95:
		w.now = w.now.Add(time.Duration(w.IntN(40)) * time.Second)
	case roll < 96 && (!faulty || w.chance(3)):
		w.moveHome()
	case !faulty:
	case roll < 99:
		w.restart(a)
	case w.chance(4):
		w.userCancelled = true
		if w.chance(2) {
			w.hear(a, CancelAsked{})
		} else {
			cancel(&w.home)
		}
	case w.chance(3):
		w.hear(a, StayHomeAsked{Reason: "changed"})
	default:
		w.home.Blocked = map[string]string{"": "held"}[w.home.Blocked]
	}
}

func cancel(status *job.Status) {
	if !status.State.Ended() {
		status.State, status.Parked = job.Cancelled, false
	}
}

func (w *world) begin() {
	if w.runs++; w.runs > 1 {
		w.fail("the script began twice")
	}
}

func (w *world) moveHome() {
	switch {
	case w.home.State == job.Running:
		w.home.State = job.Completed
	case w.home.Eligible() && !w.home.Parked:
		if w.rules.HomeOut {
			w.fail("home was left out, and ran")
		}
		w.home.State, w.home.Started = job.Running, true
		w.begin()
	}
}

func create(link *string, content string) {
	if *link == "" {
		*link = content
	}
}

// moveJob is one step of the scheduler or of gate.bash. Reason marks a job whose script is running.
func (w *world) moveJob(j *job.Status, faulty bool) {
	links := w.folders[j.Folder]
	switch {
	case j.State.Ended():
	case j.State == job.Pending:
		j.State, j.Started = job.Running, true
	case links == nil || faulty && w.chance(15):
		j.State = job.Failed
	case j.Reason != "":
		j.State, links.Runs = job.Completed, 1
	case links.Verdict == "" && links.Ready == "":
		links.Ready = j.ID
	case links.Verdict == "":
		if faulty && w.chance(8) {
			links.Verdict = gate.GaveUp
		}
	case links.Granted() == j.ID && links.Start == "":
		links.Start, j.Reason = gate.Began, "script"
		w.begin()
	default:
		j.State = job.Completed
	}
}

func (w *world) perform(e Effect, faulty bool) Event {
	links := w.folders[e.Folder]
	var inFolder []job.Status
	for _, j := range w.jobs {
		if j.Folder == e.Folder && e.Do == Cancel && slices.Contains(strings.Fields(e.Job), j.ID) && (!faulty || !w.chance(5)) {
			cancel(j)
		}
		if j.Folder == e.Folder && e.Do == Poll && j.ID == e.Job {
			return Reported{Lane: e.Lane, Status: *j, AsOf: w.now}
		}
		if j.Folder == e.Folder {
			inFolder = append(inFolder, *j)
		}
	}
	if links == nil && (e.Do == Grant || e.Do == Seal) {
		return FolderMissing{e.Folder}
	}
	switch e.Do {
	case Wake:
		return Tick{}
	case Poll:
		return Reported{Lane: AtHome, Status: w.home, AsOf: w.now}
	case Enter:
		if faulty && w.chance(5) {
			return Rebuffed{Lane: e.Lane, Reason: "no", Final: w.chance(4)}
		}
		return Prepared{Lane: e.Lane, Place: placement.Placement{Spool: "/"}}
	case Submit:
		return w.submit(e.Folder, faulty)
	case Search:
		return Found{Folder: e.Folder, Jobs: inFolder}
	case Refresh:
		return Refreshed{Folder: e.Folder}
	case Park:
		w.home.Parked = w.home.Parked || w.home.Eligible()
		return Parked{N: e.N, Status: w.home}
	case Repark:
		w.home.Parked = w.home.State == job.Pending
		return Reparked{Status: w.home}
	case Unpark:
		w.home.Parked = false
		return Unparked{Status: w.home}
	case Grant:
		create(&links.Verdict, gate.Go(e.Job))
	case Seal:
		create(&links.Verdict, gate.Lose)
		create(&links.Start, gate.Never)
	case Cancel:
		if e.Lane == AtHome {
			cancel(&w.home)
		}
		return CancelSent{Effect: e}
	case Fetch:
		return Fetched{Folder: e.Folder}
	case Finish:
		cancel(&w.home)
		return Finished{}
	case Sweep:
		maps.DeleteFunc(w.folders, func(folder string, _ *gate.Signals) bool { return folder == e.Folder })
		return Swept{e.Folder}
	}
	if links == nil {
		return nil
	}
	return Signalled{Folder: e.Folder, Signals: *links}
}

func (w *world) submit(folder string, faulty bool) Event {
	if w.folders[folder] == nil {
		w.folders[folder] = &gate.Signals{}
	}
	copies, answer := 1, Submitted{Folder: folder, Reason: "lost"}
	if faulty && w.chance(3) {
		copies = w.IntN(3)
	}
	for range copies {
		w.jobs = append(w.jobs, &job.Status{Handle: job.Handle{ID: fmt.Sprint(len(w.jobs)), Folder: folder}, State: job.Pending})
	}
	if copies > 0 && (!faulty || !w.chance(3)) {
		answer.Job = w.jobs[len(w.jobs)-1].ID
	}
	return answer
}
