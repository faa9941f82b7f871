package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// stallLimit is long, since the machine may be busy with other work.
const stallLimit = 20 * time.Minute

// A load is the jobs of all homes.
type load struct {
	world  *world
	wanted int

	mu    sync.Mutex
	jobs  []job
	raced int
}

// load submits jobs until that many of them have raced, or ctx ends.
func (w *world) load(ctx context.Context, races int, seed uint64) ([]job, error) {
	l := load{world: w, wanted: races}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failures := make([]error, len(homeSites))
	var users sync.WaitGroup
	for i, site := range homeSites {
		users.Go(func() {
			failures[i] = l.feed(ctx, site, rand.New(rand.NewPCG(seed, uint64(200+i))))
			stop()
		})
	}
	users.Wait()
	return l.jobs, errors.Join(failures...)
}

// feed submits a batch whenever few enough of a home's jobs are unfinished.
func (l *load) feed(ctx context.Context, site string, random *rand.Rand) error {
	home, number := homes[site], 0
	accepted, ended, movedAt := 0, 0, time.Now()
	for second := 0; pause(ctx, time.Second); second++ {
		text, err := l.world.readLedger()
		if err != nil {
			return err
		}
		if now := strings.Count(text, "ended "+site); now > ended {
			ended, movedAt = now, time.Now()
		}
		if accepted <= ended {
			movedAt = time.Now()
		} else if time.Since(movedAt) > stallLimit {
			return fmt.Errorf("no job from %s has ended for %s", site, stallLimit)
		}
		if accepted-ended >= home.mostUnfinished || 100*number*batchSize > home.share*l.submitted() {
			if second%5 == 0 && accepted > ended {
				// A user who waits looks now and then, which revives an agent.
				l.world.at(node{home.logins[second%len(home.logins)], site}, "jobrace agent start")
			}
			continue
		}
		b := batch{site, number, pick(random, home.reaches)}
		number++
		jobs, commands := b.draw(random)
		r := l.world.at(node{pick(random, home.logins), site}, commands)
		// A job whose race a full disk kept from being recorded is a plain job.
		raced := -strings.Count(r.Stderr, "jobrace: warning: ")
		ids := strings.Split(r.Stdout, "\n")
		for i := range min(len(ids), len(jobs)) {
			if jobs[i].id = ids[i]; ids[i] != "" {
				raced, accepted = raced+1, accepted+len(jobs[i].runs())
			}
		}
		if raced < len(jobs) {
			log.Printf("%d of the jobs in %s race: %.300q", raced, b.folder(), r.Stderr)
		}
		if l.add(jobs, raced) {
			break
		}
	}
	return nil
}

func (l *load) submitted() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.jobs)
}

// add reports whether there are now enough races.
func (l *load) add(jobs []job, raced int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs, l.raced = append(l.jobs, jobs...), l.raced+raced
	if len(l.jobs)%(10*batchSize) == 0 {
		log.Printf("%d races made", l.raced)
	}
	return l.raced >= l.wanted
}

func (w *world) readLedger() (string, error) {
	text, err := os.ReadFile(filepath.Join(w.Share, "rw", filepath.Base(ledger)))
	return string(text), err
}
