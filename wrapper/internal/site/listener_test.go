package site

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/remote"
)

// A spool answers a listener's commands in the time that they would take, and counts the files and folders opened.
type spool struct {
	*testing.T
	*Listener
	heard chan string

	mu    sync.Mutex
	bell  string
	ready map[string]bool
	opens int
}

func newSpool(t *testing.T, folders int) *spool {
	s := &spool{T: t, heard: make(chan string, 1), ready: map[string]bool{}}
	s.Listener = newListener(t.Context(), s)
	for i := range folders {
		s.listen(fmt.Sprint("/attempts/", i))
	}
	return s
}

func (s *spool) listen(folder string) {
	s.Listen(s.Context(), folder, func(signals gate.Signals, _ error) {
		if signals.Ready != "" {
			s.heard <- folder
		}
	})
}

var (
	bellLoop      = regexp.MustCompile(`(?s)last=(\S+) .*?left = (\d+).*?nap ([\d.]+)`)
	attemptFolder = regexp.MustCompile(`/attempts/\w+`)
)

func (s *spool) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var answer string
	if loop := bellLoop.FindStringSubmatch(command.Script); loop != nil {
		last := strings.Trim(loop[1], "'")
		left, _ := strconv.Atoi(loop[2])
		nap, _ := time.ParseDuration(loop[3] + "s")
		for s.opens++; s.bell == last && left > 1 && ctx.Err() == nil; left-- {
			s.mu.Unlock()
			select {
			case <-time.After(nap):
			case <-ctx.Done():
			}
			s.mu.Lock()
			s.opens++
		}
		if answer = s.bell + "\x00"; s.bell == last {
			return remote.Result{Stdout: []byte(answer)}, nil
		}
	}
	for _, folder := range attemptFolder.FindAllString(command.Script, -1) {
		if s.opens++; s.ready[folder] {
			answer += folder + "/ready\x001\x000\x00"
		}
	}
	return remote.Result{Stdout: []byte(answer)}, nil
}

// start has a gate say that it is ready, and returns how long that takes to be heard.
func (s *spool) start(folder string, rings bool) time.Duration {
	began := time.Now()
	s.mu.Lock()
	if s.ready[folder] = true; rings {
		s.bell = fmt.Sprint("ring", len(s.ready))
	}
	s.mu.Unlock()
	if heard := <-s.heard; heard != folder {
		s.Fatalf("%s was heard in place of %s", heard, folder)
	}
	return time.Since(began)
}

func (s *spool) opened() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opens
}

func TestWaitingRacesOpenUnderOneFileASecond(t *testing.T) {
	for _, folders := range []int{1, 20, 200} {
		synctest.Test(t, func(t *testing.T) {
			s := newSpool(t, folders)
			time.Sleep(10 * time.Minute)
			before := s.opened()
			time.Sleep(time.Hour)
			if rate := float64(s.opened()-before) / 3600; rate < 0.5 || rate > 0.8 {
				t.Errorf("%d folders cost %.2f a second", folders, rate)
			}
		})
	}
}

func TestAStartIsHeardWithinAHundredthOfItsWait(t *testing.T) {
	for _, folders := range []int{2, 20} {
		for wait := 1234 * time.Millisecond; wait < 20*time.Minute; wait *= 3 {
			synctest.Test(t, func(t *testing.T) {
				s := newSpool(t, folders)
				time.Sleep(wait)
				if delay := s.start("/attempts/0", true); delay > min(max(wait/100, shortestPause), longestPause) {
					t.Errorf("after %s, a start among %d took %s to be heard", wait, folders, delay)
				}
				time.Sleep(time.Second)
				if delay := s.start("/attempts/1", true); delay > shortestPause {
					t.Errorf("after %s, the next start among %d took %s", wait, folders, delay)
				}
			})
		}
	}
}

func TestANewSiblingEndsTheCalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpool(t, 1)
		time.Sleep(10 * time.Minute)
		s.listen("/attempts/new")
		time.Sleep(time.Millisecond)
		if delay := s.start("/attempts/new", true); delay > shortestPause {
			t.Errorf("its start took %s to be heard", delay)
		}
	})
}

func TestAnImpatientGateIsHeardInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpool(t, 8)
		s.Heed(time.Second)
		s.Heed(time.Minute)
		for i := range 3 {
			time.Sleep(5*time.Minute + time.Duration(i)*700*time.Millisecond)
			if delay := s.start(fmt.Sprint("/attempts/", i), true); delay > time.Second/4 {
				t.Errorf("its start took %s to be heard", delay)
			}
		}
	})
}

func TestAStartIsHeardWithoutItsRing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		few, many := newSpool(t, 1), newSpool(t, 200)
		time.Sleep(10 * time.Minute)
		if delay := few.start("/attempts/0", false); delay > 22*time.Second {
			t.Errorf("a scan came after %s", delay)
		}
		time.AfterFunc(time.Second, many.Expect)
		if delay := many.start("/attempts/0", false); delay > time.Second {
			t.Errorf("the scheduler's word was followed up after %s", delay)
		}
	})
}
