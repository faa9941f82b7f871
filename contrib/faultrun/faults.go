package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"sync"
	"time"
)

const faultsAtOnce = 2

// A fault breaks something on a site, and mends it after at most so long.
type fault struct {
	name    string
	sites   []string
	longest time.Duration
	// weight is its share of all faults.
	weight int
	// start returns how to mend it, or nothing if it found nothing to break.
	start func(w *world, site string) (mend func() error)
}

var kinds = []fault{
	{"agent killed", homeSites, 0, 7, signalAgent("kill -KILL $pid")},
	{"backend killed", homeSites, 0, 4, signalAgent("kill -KILL $(pgrep -P $pid jobrace-backend)")},
	{"agent frozen and replaced", []string{"alpha"}, 0, 1, freezeAgent},
	{"link cut", sites, 40 * time.Second, 4, cutLink},
	{"SSH sessions killed", sites, 0, 2, killSessions},
	{"Slurm restarted", slurms, 6 * time.Second, 3, stopController},
	{"schedd restarted", pools, 0, 2, restartSchedd},
	{"Grid Engine restarted", []string{"eta"}, 6 * time.Second, 1, stopMaster},
	{"plain machine's waiting runners killed", []string{"laptop"}, 0, 2, killWaitingRunners},
	{"disk filled", smallDisk, 15 * time.Second, 3, fill("~ada/disk")},
	{"scratch filled", smallDisk, 15 * time.Second, 2, fill("$SCRATCH")},
	{"parkings half undone", []string{"alpha"}, 0, 2, loosenParkings},
}

func nothingToMend() error { return nil }

const findAgent = `pid=$(jobrace agent status | sed -n 's/.* pid \([0-9]*\);.*/\1/p'); [[ $pid ]] && `

func signalAgent(command string) func(*world, string) func() error {
	return func(w *world, site string) func() error {
		if w.at(node{"on", site}, findAgent+command).Status != 0 {
			return nil
		}
		return nothingToMend
	}
}

// freezeAgent stops the agent until its lease has run out and the other login node has started one. Then both run.
func freezeAgent(w *world, site string) func() error {
	frozen := w.at(node{"on", site}, findAgent+"kill -STOP $pid && echo $pid")
	if frozen.Status != 0 {
		return nil
	}
	return func() error {
		const pastTheLease = 32 * time.Second
		time.Sleep(pastTheLease)
		w.at(node{"on", site}, "jobrace agent start")
		w.at(node{"twin", site}, "jobrace agent start")
		time.Sleep(2 * time.Second)
		// Another fault may have killed it.
		w.at(node{"on", site}, "kill -CONT "+frozen.Stdout)
		return nil
	}
}

func cutLink(w *world, site string) func() error {
	if w.Do("", "cut", site).Status != 0 {
		return nil
	}
	return func() error { return w.Do("", "mend", site).Err() }
}

// killSessions ends the processes that hold the site's SSH connections, which are its sshd's grandchildren.
func killSessions(w *world, site string) func() error {
	if w.Do("", "root", site, `kill -KILL $(pgrep -P "$(pgrep -d , -P "$(</run/sshd.pid)")")`).Status != 0 {
		return nil
	}
	return nothingToMend
}

// stopController lets it save its state. One that crashes forgets jobs that it has accepted, with or without jobrace.
// With -R it keeps its partitions closed.
func stopController(w *world, site string) func() error {
	const stop = `read -r pid </var/lib/slurm/slurmctld/pid && kill $pid && while kill -0 $pid; do sleep 0.1; done`
	if w.Do("", "root", site, stop).Status != 0 {
		return nil
	}
	return func() error { return w.Do("", "root", site, "slurmctld -R").Err() }
}

func restartSchedd(w *world, site string) func() error {
	if w.Do("", "root", site, "condor_restart -fast -schedd").Status != 0 {
		return nil
	}
	return nothingToMend
}

func stopMaster(w *world, site string) func() error {
	const stop = `pid=$(pgrep -x sge_qmaster) && qconf -km && while kill -0 $pid; do sleep 0.1; done`
	if w.Do("", "root", site, stop).Status != 0 {
		return nil
	}
	return func() error {
		return w.Do("", "root", site, "SGE_ROOT=/var/lib/gridengine SGE_CELL=default sge_qmaster &>/dev/null").Err()
	}
}

// killWaitingRunners does to a plain machine's queue what a reboot would. It spares a runner whose job has started.
func killWaitingRunners(w *world, site string) func() error {
	const script = `for token in disk/spool/queues/*/jobs/*/queued; do
  for runner in "${token%/*}"/runner.*; do
    IFS=. read -r _ pid _ <<<"${runner##*/}"
    grep -qs jobrace-host "/proc/$pid/cmdline" && kill -STOP "$pid" || continue
    if [[ -e $token ]]; then kill -KILL "$pid" && echo "$pid"; else kill -CONT "$pid"; fi
  done
done`
	if w.Do("", "on", site, script).Stdout == "" {
		return nil
	}
	return nothingToMend
}

// loosenParkings takes one lock off each placeholder of a plain job, behind the shims. A job always loses the same one.
func loosenParkings(w *world, site string) func() error {
	const script = `squeue --noheader --states=pending --Format=JobArrayID:40,DelayBoot:20 | while read -r id mark; do
  [[ $mark == 3?0-* && $id != *_* ]] || continue
  if ((id % 2)); then scontrol release "$id"; else scontrol update JobId="$id" StartTime=now; fi && echo "$id"
done`
	if w.Do("", "on", site, script).Stdout == "" {
		return nil
	}
	return nothingToMend
}

// fill first shrinks a disk to little more than it holds, which spares the machine's memory.
func fill(folder string) func(*world, string) func() error {
	return func(w *world, site string) func() error {
		enter := ". /etc/profile.d/scratch.sh; cd " + folder + " && "
		const shrink = `mount -o "remount,size=$(($(df -k --output=used . | tail -n 1) + 2000))k" "$PWD"`
		if w.Do("", "root", site, enter+shrink).Status != 0 {
			return nil
		}
		w.Do("", "root", site, enter+"cat /dev/zero >filler")
		return func() error {
			return w.Do("", "root", site, enter+"rm filler && mount -o remount,"+roomy+` "$PWD"`).Err()
		}
	}
}

// faults keeps one kind from striking a site twice at once, and counts what has struck.
type faults struct {
	world *world

	mu       sync.Mutex
	underWay map[string]bool
	done     map[string]int
	failure  error
}

func newFaults(w *world) *faults {
	return &faults{world: w, underWay: map[string]bool{}, done: map[string]int{}}
}

// strike causes one fault after another until ctx ends, and leaves none unmended.
func (f *faults) strike(ctx context.Context, seed, stream uint64) {
	random := rand.New(rand.NewPCG(seed, stream))
	var deck []fault
	for _, kind := range kinds {
		for range kind.weight {
			deck = append(deck, kind)
		}
	}
	for pause(ctx, upTo(random, 15*time.Second)) {
		kind := pick(random, deck)
		site, lasts := pick(random, kind.sites), upTo(random, kind.longest)
		key := kind.name + " on " + site
		if !f.claim(key) {
			continue
		}
		var err error
		mend := kind.start(f.world, site)
		if mend != nil {
			log.Printf("%s, for %s", key, lasts.Round(time.Second))
			pause(ctx, lasts)
			err = mend()
		}
		f.mu.Lock()
		if delete(f.underWay, key); err != nil {
			f.failure = errors.Join(f.failure, fmt.Errorf("mending %s: %w", key, err))
		} else if mend != nil {
			f.done[kind.name]++
		}
		f.mu.Unlock()
	}
}

func (f *faults) claim(key string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken := f.underWay[key]
	f.underWay[key] = true
	return !taken
}
