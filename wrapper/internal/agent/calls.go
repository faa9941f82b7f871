package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/shim"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit/forward"
)

const (
	// A job that ends within lastLines of a submission has all of its files home before the new job starts.
	// One that goes on submitting holds its children back for longestHold at most.
	lastLines, longestHold = 10 * time.Second, time.Minute
	keeperSilence          = time.Minute
	// mostCalls bounds those of one job that are being readied at a time.
	mostCalls = 4
)

// A caller is a job on a peer whose calls are being answered.
type caller struct {
	*operation
	run      stage.Run
	hasEnded bool
	turns    chan struct{}
}

// serve never returns an event: it goes on until it is no longer wanted, or until a call has to be tried again.
func (op *operation) serve(ctx context.Context) (race.Event, error) {
	run, err := op.run(ctx)
	if err != nil {
		return nil, err
	}
	c := caller{operation: op, run: run, turns: make(chan struct{}, mostCalls)}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	rung := make(pause.Alarm, 1)
	op.site.Listener.Listen(ctx, op.Folder, func(gate.Signals, error) { rung.Ring() })
	for begun := map[string]bool{}; ; {
		names, err := gate.OpenCalls(ctx, op.site, op.Folder)
		if err != nil {
			return nil, errors.Join(context.Cause(ctx), err)
		}
		open := map[string]bool{}
		for _, name := range names {
			if open[name] = true; begun[name] {
				continue
			}
			go func() {
				defer op.runner.contain()
				if _, err := c.answer(ctx, name); err != nil {
					fail(err)
				}
			}()
		}
		if begun = open; len(names) == 0 {
			op.report(race.Tick{}, nil)
		}
		select {
		case <-rung:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// fetchAndServe also carries out the calls that the job has left behind, once its files are home.
func (op *operation) fetchAndServe(ctx context.Context) (race.Event, error) {
	event, err := op.fetch(ctx)
	fetched, _ := event.(race.Fetched)
	if err != nil || op.Target == race.AtHome {
		return event, err
	}
	run, err := op.run(ctx)
	run.Signals = fetched.Signals
	if err != nil || !(race.Run{Signals: run.Signals, Status: run.Status}).MayHaveCalls() {
		return event, err
	}
	remark, err := op.serveLast(ctx, run)
	fetched.Remark = strings.Trim(fetched.Remark+"; "+remark, "; ")
	return fetched, err
}

// serveLast returns what the user should know.
func (op *operation) serveLast(ctx context.Context, run stage.Run) (string, error) {
	names, err := gate.OpenCalls(ctx, op.site, op.Folder)
	if errors.Is(err, gate.ErrNotPrivate) {
		return "", nil
	}
	c := caller{operation: op, run: run, hasEnded: true, turns: make(chan struct{}, mostCalls)}
	remarks, failures := make([]string, len(names)), make([]error, len(names))
	var answering sync.WaitGroup
	for i, name := range names {
		answering.Go(func() {
			defer op.runner.contain()
			remarks[i], failures[i] = c.answer(ctx, name)
		})
	}
	answering.Wait()
	op.runner.files.ClearCalls()
	remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
	_, _ = op.runner.agent.store.AddNotices(store.NoticeName(run.Job.ID, run.Attempt)+"-calls", remarks)
	return strings.Join(remarks, "; "), errors.Join(err, errors.Join(failures...))
}

// answer sees one call through. For a job that has ended, it returns what became of a submission.
func (c caller) answer(ctx context.Context, name string) (remark string, err error) {
	call, err := gate.ReadCall(ctx, c.site, c.Folder, name)
	var answer gate.Answer
	var reading forward.Reading
	notes := c.runner.files.Call(name)
	switch {
	case errors.Is(err, gate.ErrCallGone):
		return "", nil
	case errors.Is(err, gate.ErrNotPrivate):
		c.warn(err)
		return "", nil
	case errors.Is(err, gate.ErrBadCall):
		answer, err = refusal("jobrace", err), nil
	case err == nil:
		answer, reading, err = c.carryOut(ctx, call, notes)
	}
	if err == nil && !c.hasEnded && (call.Watches || reading.Submits && reading.Lasts) {
		if err = c.site.SendBack(ctx, c.runner.latest(), c.run); err != nil && !isPassing(ctx, err) {
			answer.Stderr, err = fmt.Appendf(answer.Stderr, "jobrace: warning: home's files stay there: %v\n", err), nil
		}
	}
	if err == nil {
		// Nobody waits for the answer to a job that has ended.
		if err = gate.AnswerCall(ctx, c.site, c.Folder, name, answer); c.hasEnded {
			err = nil
		}
	}
	if err != nil {
		return "", err
	}
	notes.Clear()
	if c.hasEnded && reading.Submits {
		said := remote.Result{Stderr: slices.Concat(answer.Stderr, answer.Stdout), Status: answer.Status}.Complaint()
		remark = fmt.Sprintf("the job ended while its %s waited for home, where it was carried out: %s",
			call.Command, said)
	}
	return remark, nil
}

func isPassing(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, remote.ErrUnreachable)
}

func refusal(command string, why error) gate.Answer {
	return gate.Answer{Stderr: fmt.Appendf(nil, "%s: error: %v\n", command, why), Status: 1}
}

var errCutOff = errors.New("it was cut off at home; look in the queue there to see whether it took effect")

// carryOut returns an error only if it is to be tried again.
func (c caller) carryOut(ctx context.Context, call gate.Call, notes store.Call) (gate.Answer, forward.Reading, error) {
	home, err := c.site.Homeward(ctx, c.runner.latest(), c.run, call)
	if err != nil {
		return gate.Answer{}, forward.Reading{}, err
	}
	reading, err := shim.ReadForwarded(call.Command, home.Args, home.Script, home.Env, c.run.Job)
	if err != nil {
		return refusal("jobrace", err), reading, nil
	}
	var gone chan struct{}
	// Silence is timed here, since the clocks of other nodes and of the file server may differ.
	beat, heard, began := notes.Beat(), time.Now(), time.Now()
	for pauses := (pause.Backoff{First: 20 * time.Millisecond, Longest: 500 * time.Millisecond}); err == nil; {
		facts := notes.Facts()
		if latest := notes.Beat(); !latest.Equal(beat) || !facts.Taken {
			beat, heard = latest, time.Now()
		}
		facts.Silent, facts.Lasts, facts.JobEnded = time.Since(heard) > keeperSilence, reading.Lasts, c.hasEnded
		if facts.Lasts && reading.Submits && c.hasEnded && time.Since(began) < keeperSilence {
			// It needs its folder until the job is queued, which a quiet command does not show.
			soFar, _ := notes.Result()
			facts.Lasts = reading.Succeeded(soFar.Stdout)
		}
		switch facts.Next() {
		case race.RunCall:
			if gone == nil {
				gone, err = c.start(ctx, home, reading, notes)
				if err != nil && !isPassing(ctx, err) && !notes.Facts().Taken {
					// Another agent's keeper must not run what has been refused.
					err = notes.Refuse(refusal(call.Command, err))
				}
				continue
			}
			select {
			case <-gone:
				if !notes.Facts().Taken {
					err = fmt.Errorf("cannot record a call in %s", notes.Dir)
				}
				continue
			default:
			}
		case race.AbandonCall:
			err = notes.End(store.CutOff)
			continue
		case race.AnswerCall, race.LeaveCall:
			answer, err := notes.Result()
			if answer.Status == store.CutOff {
				answer = cutOff(call.Command, answer, reading)
			}
			if reading.Submits {
				// The new job may wait for word of this one.
				c.runner.site(race.AtHome).Poller.PromptForDependents()
			}
			return answer, reading, err
		case race.AwaitCall:
		}
		pauses.Wait(ctx)
		err = ctx.Err()
	}
	return gate.Answer{}, reading, err
}

// cutOff takes a submission that has printed its answer for a success, since nothing is left for it to do.
func cutOff(command string, got gate.Answer, reading forward.Reading) gate.Answer {
	if reading.Submits && !reading.Lasts && reading.Succeeded(got.Stdout) {
		got.Status = 0
		return got
	}
	got.Stderr, got.Status = append(got.Stderr, refusal(command, errCutOff).Stderr...), 1
	return got
}

// start brings home what a new job may need, and starts a keeper.
func (c caller) start(
	ctx context.Context, call stage.HomeCall, reading forward.Reading, notes store.Call,
) (gone chan struct{}, err error) {
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	origin := forward.Origin{
		Call: notes, Parent: c.run.Job.ID, Submits: reading.Submits,
		Umask: call.Umask, Limits: c.run.Job.Limits, Env: call.Env,
	}
	if reading.Submits && !c.hasEnded {
		if origin.After, err = c.handOver(ctx, call, reading); err != nil {
			return nil, err
		}
	}
	dir, err := call.Dir()
	if !reading.Submits && err != nil {
		dir, err = "/", nil
	}
	if err = errors.Join(err, notes.Make()); err != nil {
		return nil, err
	}
	args, err := withScript(call, reading, notes)
	if err != nil {
		return nil, err
	}
	c.runner.log.Info("call", "cluster", c.site.Name, "command", call.Command, "after", origin.After)
	return forward.Start(origin, dir, slices.Concat(call.Trusted, reading.Settings), call.Command, args)
}

// handOver sees to it that a new job finds what the caller has written: it brings that home, or has the new job wait
// for the caller's end. A job that goes on from its own script always waits, for it may be about to save its state.
func (c caller) handOver(ctx context.Context, call stage.HomeCall, reading forward.Reading) (forward.After, error) {
	after, canWait := forward.AfterWord, reading.CanWait && stage.ChildrenCanWait(c.runner.latest())
	switch {
	case !canWait || reading.Follows:
		after = forward.AtOnce
	case call.IsOwnScript || c.run.Job.Task != nil:
		// A task's start is not announced.
		after = forward.AfterEnd
	}
	if _, noDir := call.Dir(); canWait && after != forward.AfterWord && noDir == nil {
		return after, nil
	}
	left, err := c.site.HandOver(ctx, c.run)
	switch {
	case err != nil && (isPassing(ctx, err) || !canWait):
		return after, fmt.Errorf("the job's files cannot be brought home first: %w", err)
	case err != nil:
		c.warn(err)
	}
	if (err != nil || len(left) > 0) && after == forward.AfterWord {
		after = forward.AfterEnd
	}
	return after, nil
}

// withScript returns the arguments with a name for the script that is good at home. The job is named after it.
func withScript(call stage.HomeCall, reading forward.Reading, notes store.Call) ([]string, error) {
	args, name := slices.Clone(reading.Args), call.Command
	switch call.Source {
	case "":
		return args, nil
	case gate.FromInput:
		call.At, args = len(args), append(args, "")
	case gate.FromItself:
		name = reading.OwnScript
	case gate.FromFile, gate.FromNewFile:
		name = path.Base(args[call.At])
		if dir, _ := call.Dir(); call.IsAtHome() && isSameFile(dir, args[call.At], call.Path) {
			return args, nil
		}
	}
	args[call.At] = notes.File(path.Join("script", path.Join("/", name)))
	return args, atomicfile.Write(args[call.At], call.Script)
}

func isSameFile(dir, name, other string) bool {
	if !path.IsAbs(name) {
		name = dir + "/" + name
	}
	a, aErr := os.Stat(name)
	b, bErr := os.Stat(other)
	return aErr == nil && bErr == nil && os.SameFile(a, b)
}

// awaitLastLines delays the word of a job's start, for which the jobs that it has submitted wait. The effect is
// withdrawn if the job ends meanwhile. What it has written by then comes home first.
func (op *operation) awaitLastLines(ctx context.Context) error {
	winner := op.state.Winner()
	if winner == nil || op.runner.files.LastCall().IsZero() {
		return nil
	}
	for began := time.Now(); time.Since(op.runner.files.LastCall()) < lastLines && time.Since(began) < longestHold; {
		if !pause.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
	if run, _, found := stage.RunOf(op.runner.latest(), op.state); found {
		if _, err := op.runner.site(winner.Target).HandOver(ctx, run); err != nil && ctx.Err() == nil {
			op.warn(err)
		}
	}
	return ctx.Err()
}
