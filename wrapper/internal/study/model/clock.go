package model

import (
	"container/heap"
	"time"
)

// A clock runs actions in the order of their times, and those of one time in the order in which they were given.
type clock struct {
	now    time.Duration
	agenda agenda
	given  int
}

type appointment struct {
	at     time.Duration
	number int
	action func()
}

func (c *clock) after(delay time.Duration, action func()) {
	c.given++
	heap.Push(&c.agenda, &appointment{c.now + delay, c.given, action})
}

// step runs the next action, and reports whether there was one.
func (c *clock) step() bool {
	if len(c.agenda) == 0 {
		return false
	}
	next := heap.Pop(&c.agenda).(*appointment)
	c.now = next.at
	next.action()
	return true
}

type agenda []*appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(*appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].number < a[j].number
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
