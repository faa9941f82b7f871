// Package drive takes a race through its steps: it applies an event, stores the state, takes any claim, and then
// starts and stops effects to match. It has no goroutine, clock or disk of its own, so that the agent and the
// simulation run the same code.
package drive

import (
	"errors"
	"slices"
	"time"

	"jobrace/wrapper/internal/race"
)

const (
	// RetryPause is how long to wait after Blocked.
	RetryPause = 2 * time.Second
	// mostTries is how many failures of the disk in a row make a driver give its race up.
	mostTries = 15
)

// ErrRemoved is a Host's answer for a race whose files are gone.
var ErrRemoved = errors.New("the race has been removed")

// A Host is all that surrounds one race. Only Advance calls it.
type Host interface {
	Now() time.Time
	// Stepped is told of each step, before it is stored.
	Stepped(event race.Event, before race.State)

	// Save stores the state durably, unless it is stored already. It fails once another agent has the lease.
	Save(state *race.State) error
	// Claim proposes a claim, and fails unless one of that number then stands. Claims returns all that do.
	Claim(number int, claim race.Claim) error
	Claims() ([]race.Claim, error)
	// AskedToStayHome returns the reason of such a request, or nothing.
	AskedToStayHome() string
	// Settle marks the race as needing no agent.
	Settle()
	// GiveUp lets the race be taken up again from the disk, by this agent or another. What was not stored is lost,
	// as it is when an agent is killed.
	GiveUp(cause error)

	// Planned is given all the effects of a stored state, when the others have been stopped.
	Planned(effects []race.Effect)
	// Start sets an effect going, and returns what stops it. Its events go to Post.
	Start(op *Operation) (stop func())
	// Array returns the mailbox of a task's array, or nil if that has no driver at present, and the task's index.
	Array() (array Mailbox, index int)
}

// An Operation is an effect under way.
type Operation struct {
	Effect race.Effect
	// Resumed says that it is among the first that its driver has started.
	Resumed bool
	stop    func()
}

// Progress says what the caller of Advance is to do next.
type Progress int

// The kinds of progress.
const (
	// Midway: call again. A message is being dealt with.
	Midway Progress = iota
	// Handled: call again, perhaps after other races have had their turns.
	Handled
	// Idle: call again when Post says so.
	Idle
	// Blocked: call again after RetryPause. Err says why.
	Blocked
	// Over: the race needs this driver no more.
	Over
)

type stage int

const (
	receiving stage = iota
	stepping
	storing
	claiming
	acting
	over
)

// A Driver drives one race. Post may be called at any time, and the other methods by one caller at a time.
type Driver struct {
	inbox
	host  Host
	stage stage
	// failures counts those of the present stage, and err is the last.
	failures int
	err      error

	// event is the one that is being dealt with, and effects is what state calls for.
	event    race.Event
	state    race.State
	effects  []race.Effect
	underWay []*Operation
	acted    bool

	// told is what a task's array has last been told, and asked says that it wants to be told again.
	told  *race.TaskReport
	asked bool
}

// New returns a driver for a stored state. Its first message must be race.Resumed.
func New(host Host, state race.State) *Driver { return &Driver{host: host, state: state} }

// State returns the latest state, which may have yet to be stored.
func (d *Driver) State() race.State { return d.state }

// Err returns the latest failure to store the race or to take a claim.
func (d *Driver) Err() error { return d.err }

// Advance does the next thing. The agent may be killed between any two calls.
func (d *Driver) Advance() Progress {
	switch d.stage {
	case receiving:
		return d.receive()
	case stepping:
		d.step()
		return d.attempt(d.store)
	case storing:
		return d.attempt(d.store)
	case claiming:
		return d.attempt(d.claim)
	case acting:
		d.act()
		return Handled
	}
	return Over
}

func (d *Driver) receive() Progress {
	m, found := d.take()
	if !found {
		return Idle
	}
	if m.Ended != nil {
		d.stop(func(op *Operation) bool { return op == m.Ended })
	}
	if given, found := m.Event.(taskGivenUp); found {
		d.stop(given.concerns)
	}
	d.event = m.Event
	if _, full := m.Event.(race.ClusterFull); (full || d.state.Array != nil) && d.hasMail() {
		// An array hears from many tasks at once, and a race from many full clusters. It is stored once for all.
		d.step()
		return Handled
	}
	_, d.asked = m.Event.(race.Assigned)
	d.stage = stepping
	return Midway
}

func (d *Driver) step() {
	before := d.state
	d.state, d.effects = race.Step(before, d.host.Now(), d.event)
	d.host.Stepped(d.event, before)
}

// attempt runs a stage that uses the disk. The race stands still until that has worked, or is given up.
func (d *Driver) attempt(stage func() error) Progress {
	d.err = stage()
	if d.err == nil {
		d.failures = 0
		return Midway
	}
	d.failures++
	if d.failures < mostTries && !errors.Is(d.err, ErrRemoved) {
		return Blocked
	}
	d.giveUp()
	return Handled
}

// Abandon stops all the effects, and drops all messages and those to come.
func (d *Driver) Abandon() {
	d.end()
	d.stop(func(*Operation) bool { return true })
}

func (d *Driver) giveUp() {
	d.Abandon()
	d.host.GiveUp(d.err)
	if d.state.Task == nil {
		return
	}
	if array, index := d.host.Array(); array != nil {
		array(taskGivenUp{index: index})
	}
}

func (d *Driver) store() error {
	d.stage = storing
	err := d.host.Save(&d.state)
	if err == nil {
		d.stage = claiming
	}
	return err
}

var errClaimsHidden = errors.New("a claim that has been read before cannot be seen")

// claim takes the claim that the state calls for. The next event is then the claims as they stand.
func (d *Driver) claim() error {
	s := &d.state
	wanted, found := d.wantedClaim()
	if parkedByAnother := s.Home.Status.Parked && len(s.Claims) == 0 && !s.Rules.HomeOut; !found && !parkedByAnother {
		d.stage = acting
		return nil
	}
	if found && wanted.Claim.Target != race.AtHome && !s.Rules.HomeOut {
		// The request may not have been passed on yet.
		if reason := d.host.AskedToStayHome(); reason != "" {
			d.event, d.stage = race.StayHomeAsked{Reason: reason}, stepping
			return nil
		}
	}
	if found {
		if err := d.host.Claim(wanted.Number, wanted.Claim); err != nil {
			return err
		}
	}
	switch claims, err := d.host.Claims(); {
	case err != nil:
		return err
	case len(claims) < len(s.Claims):
		return errClaimsHidden
	case len(claims) == len(s.Claims):
		d.stage = acting
	default:
		d.event, d.stage = race.Claimed{Claims: claims}, stepping
	}
	return nil
}

func (d *Driver) wantedClaim() (race.TakeClaim, bool) {
	for _, effect := range d.effects {
		if claim, found := effect.(race.TakeClaim); found {
			return claim, true
		}
	}
	return race.TakeClaim{}, false
}

// act brings what is under way into line with the stored state.
func (d *Driver) act() {
	d.stage = receiving
	d.stop(func(op *Operation) bool { return !slices.Contains(d.effects, op.Effect) })
	d.host.Planned(d.effects)
	settled := len(d.effects) == 0
	if settled {
		d.end()
		d.host.Settle()
	}
	d.tellArray(settled)
	for _, effect := range d.effects {
		if len(d.underWay) == len(d.effects) {
			break
		}
		if !slices.ContainsFunc(d.underWay, func(op *Operation) bool { return op.Effect == effect }) {
			op := &Operation{Effect: effect, Resumed: !d.acted}
			op.stop = d.host.Start(op)
			d.underWay = append(d.underWay, op)
		}
	}
	d.acted, d.event, d.effects = true, nil, nil
}

func (d *Driver) end() {
	d.stage = over
	d.close()
}

func (d *Driver) stop(unwanted func(*Operation) bool) {
	d.underWay = slices.DeleteFunc(d.underWay, func(op *Operation) bool {
		stops := unwanted(op)
		if stops {
			op.stop()
		}
		return stops
	})
}
