package model

import (
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/site"
)

const poll = federation.DefaultPoll

// An account is what one user's agent has for one cluster: the places under max_queued, and one query for all jobs.
// The queries that could bring no news are counted, and not played.
type account struct {
	*clock
	cluster *cluster
	quota   site.Quota

	watched int
	// last is the time of the latest query that has been counted, and next that of one to be played, or 0.
	last, next time.Duration
	// awaited are the siblings that the next query tells of.
	awaited []*sibling
	// stirredAt is when the bell was last heard, or a new folder listened to.
	stirredAt time.Duration
}

type accountKey struct{ user, cluster int }

func (w *world) account(user int, c *cluster) *account {
	key := accountKey{user, c.index}
	if w.accounts[key] == nil {
		w.accounts[key] = &account{clock: &w.clock, cluster: c, last: -poll}
	}
	return w.accounts[key]
}

// bellDelay adds half of the listener's pause, which grows while nothing happens.
func (a *account) bellDelay() time.Duration {
	return bell + max(site.BellPause(a.now-a.stirredAt), 0)/2
}

// countPolls counts those before now.
func (a *account) countPolls() {
	if polls := (a.now - a.last - 1) / poll; a.watched > 0 {
		a.cluster.Queries += int(polls)
		a.last += polls * poll
	}
}

func (a *account) watch() {
	if a.watched == 0 && a.now >= a.last+poll {
		a.query(0)
	}
	a.countPolls()
	a.watched++
	a.last = max(a.last, a.now-poll)
}

func (a *account) unwatch() {
	a.countPolls()
	a.watched--
}

// prompt has a sibling reported soon.
func (a *account) prompt(s *sibling) {
	a.awaited = append(a.awaited, s)
	a.query(command)
}

// atNextPoll has a sibling reported when the cluster is asked anyway.
func (a *account) atNextPoll(s *sibling) {
	a.awaited = append(a.awaited, s)
	a.countPolls()
	a.query(a.last + poll - a.now)
}

func (a *account) query(delay time.Duration) {
	at := a.now + max(delay, command)
	if a.next != 0 && a.next <= at {
		return
	}
	a.next = at
	a.after(at-a.now, func() {
		if a.next == at {
			a.answer()
		}
	})
}

func (a *account) answer() {
	awaited := a.awaited
	a.next, a.awaited = 0, nil
	if a.watched == 0 {
		return
	}
	a.cluster.Queries += 1 + int(max(a.now-a.last-command-1, 0)/poll)
	a.last = a.now
	for _, s := range awaited {
		s.report()
	}
}
