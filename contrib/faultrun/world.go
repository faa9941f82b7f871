package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"jobrace/contrib/testbed"
)

const (
	// A sibling that is forgotten on neverStarts stays to be seen.
	neverStarts   = "zeta"
	sharesNoFiles = "epsilon"
)

var (
	sites      = []string{"alpha", "beta", "gamma", "delta", "epsilon", "eta", "laptop", neverStarts}
	schedulers = map[string]string{
		"alpha": "slurm", "beta": "slurm", "gamma": "slurm", neverStarts: "slurm",
		"delta": "htcondor", "epsilon": "htcondor", "eta": "sge", "laptop": "host",
	}
	slurms = []string{"alpha", "beta", "gamma"}
	pools  = []string{"delta", "epsilon"}
	// closable sites start jobs only at times.
	closable = slices.Concat(slurms, pools, []string{"eta"})
	// A pool holds a job whose log or output it cannot write, with or without jobrace, so the pools' disks never fill.
	smallDisk = slices.Concat(slurms, []string{"eta", "laptop"})
)

// A home is a site from which jobs are submitted. A name that a list repeats is drawn more often.
type home struct {
	// cluster gives its jobs their ids.
	cluster string
	// logins are the testbed's commands that reach its login nodes.
	logins, peers []string
	reaches       []reach
	// share is how many of a hundred races it may make, and mostUnfinished when it waits before another batch.
	share, mostUnfinished int
}

var (
	homeSites = []string{"alpha", "delta", "laptop"}
	homes     = map[string]home{
		"alpha": {
			cluster: "alpha", logins: []string{"on", "twin"}, share: 100, mostUnfinished: 70,
			peers: []string{
				"beta", "gamma", "laptop", "eta", "beta", "gamma", "laptop", "delta",
				"beta", "gamma", "laptop", "eta", "beta", "gamma", "epsilon",
			},
			reaches: []reach{inFolder, outside, outside, outside},
		},
		"delta": {
			cluster: "delta", logins: []string{"on"}, share: 5, mostUnfinished: 5,
			peers:   []string{"beta", "epsilon", "eta", "laptop"},
			reaches: []reach{inFolder, outside, outside, inSandbox, inSandbox},
		},
		"laptop": {
			cluster: "alpha", logins: []string{"on"}, share: 2, mostUnfinished: 5,
			peers:   []string{"beta", "beta", "gamma", "gamma", "epsilon", "eta"},
			reaches: []reach{inFolder},
		},
	}
)

func federationOf(site string) string {
	h := homes[site]
	text := "head_start: 0s\ngate_timeout: 40s\nhome: " + h.cluster + "\nclusters:\n"
	for _, name := range sites {
		if name != h.cluster && name != neverStarts && !slices.Contains(h.peers, name) {
			continue
		}
		text += fmt.Sprintf("  %s:\n    scheduler: %s\n    poll: 20s\n", name, schedulers[name])
		if name != site {
			text += fmt.Sprintf("    ssh: %s\n    spool: ~/disk/spool\n", name)
			text += "    max_queued: 5\n    assume: [/opt/share]\n"
		}
		if schedulers[name] == "host" {
			text += "    slots: 3\n"
		}
	}
	return text
}

func scratchOf(site string) string { return "/scratch/" + site }

// A world is the testbed. On every site, all that jobrace and the jobs write is in ~/disk and in scratch.
type world struct{ testbed.Bed }

// roomy is the size of a small disk while it is not being filled.
const roomy = "size=4g"

func (w *world) build() error {
	scratch, err := os.MkdirTemp("", "jobrace-faultrun-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	installed, err := testbed.Install(scratch)
	if err != nil {
		return err
	}
	if err := errors.Join(w.Do("", "down").Err(), w.Up(installed, sites...)); err != nil {
		return err
	}
	steps := [][]string{{"root", "alpha", "install -m 666 /dev/null " + ledger}}
	for _, site := range sites {
		folders := "~ada/disk " + scratchOf(site)
		script := fmt.Sprintf("set -e; install -d -o ada %s; echo export SCRATCH=%s >/etc/profile.d/scratch.sh\n",
			folders, scratchOf(site))
		// No job uses Lmod, which every bash would load.
		script += "rm -f /etc/profile.d/lmod.sh\n"
		if slices.Contains(smallDisk, site) {
			const mount = "mount -t tmpfs -o " + roomy + ",uid=2000,mode=755 small"
			script += "for folder in " + folders + "; do " + mount + " $folder; done"
		}
		steps = append(steps, []string{"root", site, script})
	}
	// Placeholders then go sooner, and a cluster without accounts forgets more of its winners.
	for _, site := range slurms {
		steps = append(steps,
			[]string{"root", site, "echo MinJobAge=45 >>/etc/slurm/slurm.conf"}, []string{"restart", site})
	}
	for _, site := range homeSites {
		const write = "mkdir -p .config/jobrace; cat >.config/jobrace/federation.yaml <<'END'\n%sEND"
		steps = append(steps, []string{"on", site, fmt.Sprintf(write, federationOf(site))})
	}
	for _, step := range append(steps, []string{"busy", neverStarts, "alpha", "delta"}) {
		if err := w.Do("", step...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// A node is a login node: the testbed's command that reaches it, and its site.
type node struct{ verb, site string }

func (w *world) at(n node, script string) testbed.Result {
	return w.Do("", n.verb, n.site, "export PATH="+testbed.Prefix+"/bin:$PATH XDG_STATE_HOME=~/disk/state; "+
		"cd ~/disk\n"+script)
}

// openAndClose makes a cluster busy and free in turn.
func (w *world) openAndClose(ctx context.Context, site string, random *rand.Rand) {
	busy, free := 15*time.Second, 90*time.Second
	switch site {
	case "alpha":
		busy, free = 8*time.Second, 5*time.Second
	case "delta":
		busy, free = 60*time.Second, 30*time.Second
	}
	// That fails while the scheduler is down.
	set := func(state string) {
		for w.Do("", state, site).Status != 0 && pause(ctx, time.Second) {
			continue
		}
	}
	for ctx.Err() == nil {
		set("busy")
		pause(ctx, upTo(random, busy))
		if site == "alpha" {
			w.awaitPeers(ctx, site)
		}
		set("free")
		pause(ctx, upTo(random, free))
	}
}

// awaitPeers waits until other clusters have begun their share of all jobs, or begin no more. A home would outrun them
// on a slow machine.
func (w *world) awaitPeers(ctx context.Context, home string) {
	const mostAtHome, patience = 0.55, 20 * time.Second
	for before, movedAt := 0, time.Now(); time.Since(movedAt) < patience && pause(ctx, time.Second); {
		text, _ := w.readLedger()
		began := strings.Count(text, "began ")
		if float64(strings.Count(text, " "+home+" ")) <= mostAtHome*float64(began) {
			return
		}
		if began > before {
			before, movedAt = began, time.Now()
		}
	}
}

// settle waits until no race needs an agent, and no job is left at a home.
func (w *world) settle(ctx context.Context) error {
	const patience = 15 * time.Minute
	for began, open := time.Now(), false; pause(ctx, 5*time.Second); {
		open = open || w.Do("", append([]string{"free"}, closable...)...).Status == 0
		var left []string
		for _, site := range homeSites {
			status := w.at(node{"on", site}, "jobrace agent start | head -n 1").Stdout
			queue, err := w.queue(homes[site].cluster)
			if !strings.HasSuffix(status, "active races: 0\n") || err != nil || len(queue) > 0 {
				left = append(left, fmt.Sprintf("%s: %s; queued: %d", site, strings.TrimSpace(status), len(queue)))
			}
		}
		if left == nil {
			log.Print("settled after ", time.Since(began).Round(time.Second))
			return nil
		}
		if time.Since(began) > patience {
			return fmt.Errorf("races go on %s after the last fault: %q", patience, left)
		}
	}
	return ctx.Err()
}

var listQueue = map[string]string{
	"slurm":    "squeue --noheader --format=%i",
	"htcondor": "condor_q -af GlobalJobId",
	"sge":      "set -o pipefail; qstat | awk 'NR > 2 {print $1}'",
	"host":     "find disk/spool/queues/*/jobs -name queued -o -name parked",
}

func (w *world) queue(site string) ([]string, error) {
	r := w.Do("", "on", site, listQueue[schedulers[site]])
	return strings.Fields(r.Stdout), r.Err()
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Float64() * float64(longest))
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
