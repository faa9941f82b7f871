//go:build testbed

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"jobrace/contrib/testbed"
	"jobrace/shared/sbatch"
)

const latencySamples = 11

// timedJob writes a job that runs some commands, leaves a result, and prints the times of its first and last lines.
func timedJob(commands string) string {
	return "cat >job.sh <<'END'\n#!/bin/bash\necho $EPOCHREALTIME\n" + commands +
		"\nsleep 1\necho result >result\necho $EPOCHREALTIME\nEND\n"
}

// largeEnvironment makes a virtual environment of 30,000 files in 3,000 folders, and some data beside the job's folder.
const largeEnvironment = `mkdir ~/data; echo 1 >~/data/set; python3 -m venv --without-pip ~/env
(cd ~/env/lib/*/site-packages; mkdir -p package{1..100}/part{1..30}
printf '%s\n' package{1..100}/part{1..30}/module{1..10}.py | xargs touch)
`

// A lap is the times of one job, in seconds: its start by its controller's log, its first and last lines,
// and the return of sbatch.
type lap struct{ start, first, last, returned float64 }

// A course is one way to run a job, on a testbed of its own.
type course struct {
	lab
	name string
	// sbatch submits the job. It is queued on the sites, of which the winner is then opened.
	sbatch, winner string
	sites          []string
	measure        func(lab, lap) map[string]float64

	submitted chan testbed.Result
	samples   map[string][]float64
}

// open starts the course's testbed, with all sites closed.
func (c course) open(b *testing.B, label, script string) *course {
	c.lab = newLab(b, "latency-"+label, c.sites...)
	c.federate("head_start: 0s\nmax_files: 100000", "", c.sites[1:]...)
	c.do(append([]string{"busy"}, c.sites...)...)
	c.run(script)
	return &c
}

func (c *course) queue() {
	c.do("busy", c.winner)
	c.submitted = make(chan testbed.Result, 1)
	go func() {
		c.submitted <- c.Do("", "on", "alpha",
			atWork+c.sbatch+` --quiet --output=times "$PWD/job.sh"; echo $EPOCHREALTIME "$PWD"`)
	}()
	for _, site := range c.sites {
		c.await("the job on "+site, 2*time.Minute, func() bool { return c.queued(site) > 0 })
	}
}

// start lets the queued job run.
func (c *course) start() {
	// This keeps the start from falling in step with any poll.
	time.Sleep(rand.N(100 * time.Millisecond))
	c.do("free", c.winner)
	time.Sleep(1500 * time.Millisecond)
	r := <-c.submitted
	returned, folder, _ := strings.Cut(strings.TrimSpace(r.Stdout), " ")
	if r.Status != 0 {
		c.Fatal(r)
	}
	c.await("the job's end", time.Minute, func() bool { return c.queued(c.winner) == 0 })
	times := c.numbers(c.run("cd "+folder+"; cat times; rm times result") + " " + returned)
	job := lap{c.logged(c.winner, started), times[0], times[1], times[2]}
	c.samples["first-line"] = append(c.samples["first-line"], job.first-job.start)
	for name, value := range c.measure(c.lab, job) {
		c.samples[name] = append(c.samples[name], value)
	}
}

// takeTurns runs one course's job at a time. Each waits in its queues for the others' turns, which lets the agent's
// shells go idle, as in a real wait.
func takeTurns(b *testing.B, title string, courses []*course) {
	for _, c := range courses {
		c.samples = map[string][]float64{}
		c.queue()
	}
	for round := range latencySamples {
		for _, c := range courses {
			if c.start(); round+1 < latencySamples {
				c.queue()
			}
		}
	}
	for _, c := range courses {
		b.Run(title+"/"+c.name, func(b *testing.B) {
			for name, values := range c.samples {
				c.in(b).ReportMetric(median(values), name+"-s")
			}
		})
	}
}

// lastCancel is when the last of the losers' controllers logged a line that matches, after a job's first line.
func (l lab) lastCancel(job lap, pattern string, losers ...string) (last float64) {
	for _, loser := range losers {
		at := l.logged(loser, pattern)
		if at < job.start-1 {
			l.Fatal("no sibling was cancelled on ", loser)
		}
		last = max(last, at)
	}
	return last - job.first
}

// untilMarked is how long after a job's last line its placeholder was marked as that of a success, which is done once
// the files are home. The placeholder itself stays for MinJobAge more.
func (l lab) untilMarked(job lap) float64 {
	marked := fmt.Sprintf("setting delay_boot to %d ", 60*sbatch.Succeeded)
	l.await("the placeholder's mark", time.Minute, func() bool { return l.logged("alpha", marked) > job.last })
	return l.logged("alpha", marked) - job.last
}

const cancelled = "REQUEST_KILL_JOB"

func peerWins(name string) course {
	return course{
		name: name, sbatch: "sbatch --wait", winner: "beta", sites: threeSites,
		measure: func(l lab, job lap) map[string]float64 {
			return map[string]float64{
				"cancelled":    l.lastCancel(job, cancelled, "gamma"),
				"finished":     l.untilMarked(job),
				"wait-returns": job.returned - job.last,
			}
		},
	}
}

func homeWins() course {
	return course{
		name: "home wins", sbatch: "sbatch", winner: "alpha", sites: threeSites,
		measure: func(l lab, job lap) map[string]float64 {
			return map[string]float64{"cancelled": l.lastCancel(job, cancelled, "beta", "gamma")}
		},
	}
}

// unraced is a job in a folder that all clusters share, as Slurm's own federation needs. The last of the sites runs it.
func unraced(name string, sites ...string) course {
	winner := sites[len(sites)-1]
	return course{
		name: name, sbatch: "cd /opt/share/rw; /usr/bin/sbatch", winner: winner, sites: sites,
		measure: func(l lab, job lap) map[string]float64 {
			return map[string]float64{"finished": l.logged(winner, "_job_complete: .* done") - job.last}
		},
	}
}

func latencyCourses(b *testing.B) []*course {
	small, shared := timedJob(""), "cd /opt/share/rw; "+timedJob("")
	large := largeEnvironment + timedJob("~/env/bin/python -c pass ~/data/set >../made")
	federation := unraced("Slurm's federation", "alpha", "beta").open(b, "federation", shared)
	federation.do("federate", "alpha", "beta")
	federation.do("busy", "alpha")
	return []*course{
		peerWins("a peer wins").open(b, "peer", small),
		peerWins("a peer wins with 30,000 files").open(b, "large", large),
		homeWins().open(b, "home", small),
		unraced("plain", "alpha").open(b, "plain", shared),
		federation,
	}
}

// BenchmarkLatency gives the delays around a job's start and end: for jobrace, for a plain job, and for Slurm's own
// federation.
func BenchmarkLatency(b *testing.B) {
	courses := latencyCourses(b)
	takeTurns(b, "+0s", courses)
	const added = 50 * time.Millisecond
	for _, c := range courses {
		if err := c.Delay(added, c.sites...); err != nil {
			b.Fatal(err)
		}
	}
	takeTurns(b, fmt.Sprint("+", added), courses)
}
