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

// alpha and delta are homes. zeta never starts a job, so a sibling that is forgotten there stays to be seen.
var (
	sites     = []string{"alpha", "beta", "gamma", "delta", "epsilon", "zeta"}
	runners   = sites[:5]
	homes     = []string{"alpha", "delta"}
	pools     = []string{"delta", "epsilon"}
	smallDisk = []string{"alpha", "beta", "gamma"}
)

const federationTop = "head_start: 0s\ngate_timeout: 20s\nclusters:\n"

var federations = map[string]string{
	"alpha": federationTop + "  alpha: {scheduler: slurm, poll: 20s}\n" +
		peer("beta", "slurm") + peer("gamma", "slurm") + peer("epsilon", "htcondor") + peer("zeta", "slurm"),
	"delta": federationTop + "  delta: {scheduler: htcondor, poll: 20s}\n" +
		peer("epsilon", "htcondor") + peer("beta", "slurm") + peer("zeta", "slurm"),
}

func peer(name, scheduler string) string {
	return fmt.Sprintf(
		"  %s: {scheduler: %s, ssh: %[1]s, spool: ~/disk/spool, max_queued: 8, poll: 20s, assume: [/opt/share]}\n",
		name,
		scheduler,
	)
}

// A world is the testbed. On every site, all that jobrace and the jobs write is in ~/disk.
type world struct{ testbed.Bed }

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
	steps := [][]string{{"busy", "zeta", "alpha", "delta"}, {"root", "alpha", "install -m 666 /dev/null " + ledger}}
	for _, site := range sites {
		steps = append(steps, []string{"on", site, "mkdir disk"})
	}
	for _, site := range smallDisk {
		steps = append(steps, []string{"root", site, "mount -t tmpfs -o size=256m,uid=2000,mode=755 small ~ada/disk"})
	}
	for home, federation := range federations {
		steps = append(steps, []string{
			"on",
			home,
			"mkdir -p .config/jobrace; cat >.config/jobrace/federation.yaml <<'END'\n" + federation + "END",
		})
	}
	for _, step := range steps {
		if err := w.Do("", step...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// A node is a login node: the testbed's command that reaches it, and its site.
type node struct{ verb, site string }

var nodes = []node{{"on", "alpha"}, {"twin", "alpha"}, {"on", "delta"}}

func (w *world) at(n node, script string) testbed.Result {
	return w.Do("", n.verb, n.site, "export PATH="+testbed.Prefix+"/bin:$PATH XDG_STATE_HOME=~/disk/state; "+
		"cd ~/disk\n"+script)
}

// openAndClose makes clusters busy and free in turn. Homes are mostly busy, so that peers win.
func (w *world) openAndClose(ctx context.Context, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 100))
	for pause(ctx, 3*time.Second) {
		site, open := runners[random.IntN(len(runners))], 0.7
		if slices.Contains(homes, site) {
			open = 0.3
		}
		// This fails while the site's scheduler is down, which does no harm.
		if random.Float64() < open {
			w.Do("", "free", site)
		} else {
			w.Do("", "busy", site)
		}
	}
}

// settle waits until no race needs an agent, and no job is left at a home.
func (w *world) settle(ctx context.Context) error {
	const patience = 10 * time.Minute
	if err := w.Do("", append([]string{"free"}, runners...)...).Err(); err != nil {
		return err
	}
	for began := time.Now(); pause(ctx, 5*time.Second); {
		var left []string
		for _, home := range homes {
			status := w.at(node{"on", home}, "jobrace agent start | head -n 1").Stdout
			queue, err := w.queue(home)
			if !strings.HasSuffix(status, "active races: 0\n") || err != nil || len(queue) > 0 {
				left = append(left, fmt.Sprintf("%s: %s; queued: %d", home, strings.TrimSpace(status), len(queue)))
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

func (w *world) queue(site string) ([]string, error) {
	command := "squeue --noheader --format=%i"
	if slices.Contains(pools, site) {
		command = "condor_q -af GlobalJobId"
	}
	r := w.Do("", "on", site, command)
	return strings.Fields(r.Stdout), r.Err()
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
