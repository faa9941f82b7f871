package stage

import (
	"context"
	"errors"
	"sync"
	"time"

	"jobrace/shared/backend"
)

const (
	// Jobs submitted this soon after one another count as a loop, and share the answers to their checks.
	// After a refusal the gap is short, since the user may have mended the cause at once.
	loopGap        = 5 * time.Second
	refusedLoopGap = 500 * time.Millisecond
	answerLife     = 10 * time.Minute
)

// A memo keeps the answers to checks. A job gets one that was given after its submission, or that an earlier job of
// its loop got.
type memo struct {
	mu      sync.Mutex
	answers map[string]*answer
}

type answer struct {
	ready chan struct{}
	text  string
	err   error
	// askedAt is when the check began, and serves the latest submission for which it holds.
	askedAt, serves time.Time
}

// isAnswer tells what the cluster said from a failure to ask it.
func isAnswer(err error) bool { return err == nil || errors.Is(err, backend.ErrRefused) }

// An empty text says that something is missing, and counts as a refusal.
func (a *answer) holdsFor(submitted time.Time) bool {
	gap := loopGap
	select {
	case <-a.ready:
		if !isAnswer(a.err) || time.Since(a.askedAt) > answerLife {
			return false
		}
		if a.err != nil || a.text == "" {
			gap = refusedLoopGap
		}
	default:
		gap = refusedLoopGap
	}
	if submitted.After(a.serves.Add(gap)) {
		return false
	}
	if submitted.After(a.serves) {
		a.serves = submitted
	}
	return true
}

func (m *memo) find(key string, submitted time.Time) *answer {
	if a := m.answers[key]; a != nil && a.holdsFor(submitted) {
		return a
	}
	return nil
}

func (m *memo) begin(key string) *answer {
	const tidyAbove = 20_000
	if m.answers == nil || len(m.answers) > tidyAbove {
		m.answers = map[string]*answer{}
	}
	now := time.Now()
	m.answers[key] = &answer{ready: make(chan struct{}), askedAt: now, serves: now}
	return m.answers[key]
}

// recall asks at most once at a time. ask must not depend on ctx, since other jobs wait for it too.
func (m *memo) recall(
	ctx context.Context, key string, submitted time.Time, ask func() (string, error),
) (string, error) {
	m.mu.Lock()
	a := m.find(key, submitted)
	if a == nil {
		a = m.begin(key)
		go func() {
			defer close(a.ready)
			a.text, a.err = ask()
		}()
	}
	m.mu.Unlock()
	select {
	case <-a.ready:
		return a.text, a.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (m *memo) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.answers, key)
}

// refuse notes a refusal that came unasked, and refusal returns it to the jobs for which it holds.
func (m *memo) refuse(key string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.begin(key)
	a.err = err
	close(a.ready)
}

func (m *memo) refusal(key string, submitted time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.find(key, submitted); a != nil {
		return a.err
	}
	return nil
}
