// Package race decides a race. It touches no clock, disk or network: Step takes a state and an event,
// and returns the next state and every effect that should then be under way. The caller stores the
// state before it starts an effect. docs/design.md gives the rules and why they are safe.
package race

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
)

// AtHome stands for home wherever a target's index is expected.
const AtHome = -1

// State is all that is known of one race. It is a stored format.
type State struct {
	Rules   Rules    `json:"rules"`
	Home    Home     `json:"home"`
	Targets []Target `json:"lanes,omitempty"`
	// Attempts holds the open attempts, those that held a claim, and each target's latest.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Claims[0] is claim.1. All but the last are void.
	Claims []Claim `json:"claims,omitempty"`
	// Shut names the latest forgotten attempts that were sealed. Another agent's claim for one may yet appear.
	Shut      []string `json:"shut,omitempty"`
	Cancelled bool     `json:"cancelled,omitempty"`
	// KeptHome says why the peers have been withdrawn for good, at the user's request.
	KeptHome string `json:"kept_home,omitempty"`
	Hold     Hold   `json:"hold,omitzero"`
	// Array is set in the race of a whole array, which has no attempts, and Task in that of one of its tasks.
	Array *Array `json:"array,omitempty"`
	Task  *Task  `json:"task,omitempty"`
	// Outcome is set once the job has ended and its files are home.
	Outcome *job.Outcome `json:"outcome,omitempty"`
	EndedAt time.Time    `json:"ended_at,omitzero"`
	// Troubles holds the latest error of each effect that is failing, by the effect's text.
	Troubles map[string]Trouble `json:"troubles,omitempty"`
}

// Rules are fixed at submission.
type Rules struct {
	// Token makes the names of this race's folders unique.
	Token       string        `json:"token"`
	HeadStart   time.Duration `json:"head_start"`
	GateTimeout time.Duration `json:"gate_timeout"`
	Placeholder bool          `json:"placeholder"`
	// Retries says that home's job is to run after all if the winner fails.
	Retries bool `json:"retries,omitempty"`
	// HomeOut says that the user left home out. Its job was submitted parked, and stays so.
	HomeOut bool `json:"home_out,omitempty"`
	// HomeTakesOutcome says that home's placeholder can take on the winner's true outcome, and shares its holds.
	HomeTakesOutcome bool `json:"faithful,omitempty"`
}

// Home is the job that owns the id.
type Home struct {
	Cluster string     `json:"cluster"`
	Status  job.Status `json:"status"`
	// EnterAt is the end of the head start, or zero while the job is not eligible.
	// Open says that the job has been seen eligible since then.
	EnterAt time.Time `json:"enter_at,omitzero"`
	Open    bool      `json:"open,omitempty"`
	// LookAt is when to ask about the job once more, because it or its winner has just started or ended.
	LookAt time.Time `json:"look_at,omitzero"`
	// ParkedFor is the number of the claim under which the job was read back parked and eligible.
	ParkedFor  int  `json:"parked_for,omitempty"`
	Unparked   bool `json:"unparked,omitempty"`
	CancelSent bool `json:"cancel_sent,omitempty"`
	Stay       Stay `json:"stay,omitzero"`
	// Accounted counts the times that the true result was written into home's accounts.
	Accounted int `json:"accounted,omitempty"`
	// Removed says that jobrace itself has taken the placeholder away.
	Removed bool `json:"removed,omitempty"`
	// WatchUntil is how long a placeholder is watched closely: for a parking or a removal that a crash
	// undoes, and after a success for new dependents.
	WatchUntil time.Time `json:"watch_until,omitzero"`
	// OverAt is when the job was removed or seen to have ended. Only a later query can contradict that.
	OverAt time.Time `json:"over_at,omitzero"`

	// The rest is for a home that is not the submitter's own scheduler, and so got its files as a peer does.
	Place   *placement.Placement `json:"place,omitempty"`
	Signals gate.Signals         `json:"signals,omitzero"`
	Swept   bool                 `json:"swept,omitempty"`
}

// A Target is one cluster with one of its variants. It has one live attempt at most.
type Target struct {
	Cluster string `json:"cluster"`
	Variant int    `json:"variant,omitempty"`
	// Out says why the target will never be entered again, and Note why it is not entered now.
	Out  string `json:"out,omitempty"`
	Note string `json:"note,omitempty"`
	// Limited says that the note is the scheduler's own "later".
	Limited  bool      `json:"limited,omitempty"`
	Full     bool      `json:"full,omitempty"`
	Tries    int       `json:"tries,omitempty"`
	Setbacks int       `json:"setbacks,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	// Lost sums up the attempts that have been forgotten, or for an array, the tasks that are settled.
	Lost Losses `json:"lost,omitzero"`
}

// An Attempt is one gated submission, named by its folder.
type Attempt struct {
	Target int                  `json:"lane"`
	Folder string               `json:"folder"`
	Place  *placement.Placement `json:"place,omitempty"`
	// Submitting says that the submission is under way; Unsure, that its answer was lost.
	Submitting bool `json:"submitting,omitempty"`
	Unsure     bool `json:"unsure,omitempty"`
	// Jobs has more than one element only if the scheduler took the submission twice.
	Jobs      []job.Status `json:"jobs,omitempty"`
	Signals   gate.Signals `json:"signals,omitzero"`
	Refreshed bool         `json:"refreshed,omitempty"`
	GrantedAt time.Time    `json:"granted_at,omitzero"`
	// Missing says that the folder was gone before start could be read, so that Signals.Start is only presumed.
	Missing bool `json:"missing,omitempty"`
	// GoneAt is when the winner's scheduler was first heard to have forgotten it.
	GoneAt time.Time `json:"gone_at,omitzero"`

	// Withdrawn says why the attempt is being closed. It means nothing once the script has begun.
	Withdrawn    string `json:"withdrawn,omitempty"`
	WithdrawnFor Code   `json:"withdrawn_for,omitempty"`
	// The steps of closing: the jobs are cancelled, the queue is searched until it is clear of them,
	// and the folder is removed.
	CancelSent []string  `json:"cancel_sent,omitempty"`
	Searches   int       `json:"searches,omitempty"`
	SearchAt   time.Time `json:"search_at,omitzero"`
	Clear      bool      `json:"clear,omitempty"`
	Swept      bool      `json:"swept,omitempty"`
}

// A Trouble is why an effect on a target, or AtHome, keeps failing.
type Trouble struct {
	Target int    `json:"lane"`
	Text   string `json:"text"`
}

// A Claim gives the race to one job of one attempt, or to home.
type Claim struct {
	Target int    `json:"lane"`
	Job    string `json:"job,omitempty"`
	Folder string `json:"folder,omitempty"`
}

// String returns the content of the claim's link.
func (c Claim) String() string {
	if c.Target == AtHome {
		return "home"
	}
	return fmt.Sprintf("%d %s %s", c.Target, c.Job, c.Folder)
}

// ParseClaim reads what Claim.String wrote.
func ParseClaim(text string) (Claim, error) {
	if text == "home" {
		return Claim{Target: AtHome}, nil
	}
	if fields := strings.SplitN(text, " ", 3); len(fields) == 3 {
		if target, err := strconv.Atoi(fields[0]); err == nil && target >= 0 {
			return Claim{Target: target, Job: fields[1], Folder: fields[2]}, nil
		}
	}
	return Claim{}, fmt.Errorf("the claim %q is damaged", text)
}

// New returns the state of a race whose home job was submitted at the given time.
func New(rules Rules, home Home, targets []Target, submitted time.Time) State {
	home.Status.State, home.Status.Parked = job.Pending, rules.HomeOut
	if rules.HomeOut {
		rules.HeadStart = 0
	}
	// The first look learns which job this is, before a crash could give its id to another.
	home.EnterAt, home.LookAt = submitted.Add(rules.HeadStart), submitted
	return State{Rules: rules, Home: home, Targets: slices.Clone(targets)}
}

func (s State) clone() State {
	s.Targets, s.Claims, s.Troubles = slices.Clone(s.Targets), slices.Clone(s.Claims), maps.Clone(s.Troubles)
	if s.Array != nil {
		s.Array = s.Array.clone()
	}
	if s.Task != nil {
		s.Task = new(*s.Task)
	}
	s.Attempts = slices.Clone(s.Attempts)
	for i := range s.Attempts {
		a := &s.Attempts[i]
		a.Jobs, a.CancelSent = slices.Clone(a.Jobs), slices.Clone(a.CancelSent)
	}
	return s
}

// Attempt returns the attempt with that folder, or nil.
func (s State) Attempt(folder string) *Attempt {
	return s.firstAttempt(func(a *Attempt) bool { return a.Folder == folder })
}

// Winner returns the attempt in which the script has begun, or nil.
func (s State) Winner() *Attempt { return s.firstAttempt((*Attempt).began) }

// Occupies reports whether the target counts against its cluster's max_queued.
func (s State) Occupies(target int) bool {
	return nil != s.firstAttempt(func(a *Attempt) bool {
		if a.Target != target || a.began() || a.Clear {
			return false
		}
		return a.Withdrawn == "" || a.Searches == 0 || len(a.liveJobs()) > 0
	})
}

func (s State) firstAttempt(matches func(*Attempt) bool) *Attempt {
	for i := range s.Attempts {
		if matches(&s.Attempts[i]) {
			return &s.Attempts[i]
		}
	}
	return nil
}

// holder returns the attempt that has the last claim, unless that claim is void or home's.
func (s State) holder() *Attempt {
	if len(s.Claims) == 0 {
		return nil
	}
	if a := s.Attempt(s.Claims[len(s.Claims)-1].Folder); a != nil && a.keepsClaim() {
		return a
	}
	return nil
}

func (a *Attempt) keepsClaim() bool { return !a.sealed() }

func (s State) givenToHome() bool {
	return len(s.Claims) > 0 && s.Claims[len(s.Claims)-1].Target == AtHome
}

// homeUnparked reports whether home's job could run, or does, although a peer has won.
func (s State) homeUnparked() bool {
	home := s.Home.Status
	couldRun := home.Started || home.State == job.Pending && !home.Parked
	return couldRun && !s.Home.Removed && !home.State.Ended() && s.Winner() != nil
}

// obstacle says why no peer may be in the race at present, or nothing if they may.
func (s State) obstacle() reason {
	home := s.Home.Status
	switch winner := s.Winner(); {
	case winner != nil:
		return startedFirst.about(s.Targets[winner.Target].Cluster)
	case home.Started:
		return startedFirst.about(s.Home.Cluster)
	case s.Cancelled || home.State == job.Cancelled:
		return jobCancelled
	case home.State.Ended() || s.Outcome != nil:
		return homeEnded
	case s.KeptHome != "":
		return quoted.about(s.KeptHome)
	case s.givenToHome():
		return backToHome
	case home.Blocked != "":
		return homeBlocked.about(home.Blocked)
	case home.Parked && len(s.Claims) == 0 && !s.Rules.HomeOut:
		return homeDeferred
	}
	return reason{}
}

func (a *Attempt) began() bool  { return a.Signals.Start == gate.Began }
func (a *Attempt) sealed() bool { return a.Signals.Start == gate.Never }

// Runner returns the status of the job that the verdict let through.
func (a *Attempt) Runner() job.Status {
	for _, status := range a.Jobs {
		if status.ID == a.Signals.Granted() {
			return status
		}
	}
	return job.Status{}
}

func (a *Attempt) liveJobs() []string {
	var ids []string
	for _, status := range a.Jobs {
		if !status.State.Ended() {
			ids = append(ids, status.ID)
		}
	}
	return ids
}

// note records a job's status. An end is final, whatever an older answer says afterwards.
func (a *Attempt) note(status job.Status) {
	status.Folder = a.Folder
	i := slices.IndexFunc(a.Jobs, func(known job.Status) bool { return known.ID == status.ID })
	switch {
	case i < 0:
		a.Jobs = append(a.Jobs, status)
	case a.Jobs[i].State.Ended():
	case status.State == job.Gone:
		status.Restarts, status.TimeLimit = a.Jobs[i].Restarts, a.Jobs[i].TimeLimit
		fallthrough
	default:
		a.Jobs[i] = status
	}
}

// learnOf adds a job that is known only by its id.
func (a *Attempt) learnOf(id string) {
	if id != "" && !slices.ContainsFunc(a.Jobs, func(known job.Status) bool { return known.ID == id }) {
		a.note(job.Status{Handle: job.Handle{ID: id}, State: job.Pending})
	}
}
