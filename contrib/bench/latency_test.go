//go:build testbed

package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"jobrace/contrib/testbed"
	"jobrace/shared/sbatch"
)

const latencySamples = 11

// timedJob prints the times of its first and last lines, and leaves a small result.
const timedJob = `printf '#!/bin/bash\necho $EPOCHREALTIME\nsleep 1\n` +
	`echo result >result\necho $EPOCHREALTIME\n' >job.sh`

// A lap is the times of one job, in seconds: its start by its controller's log, its first and last lines,
// and the return of sbatch --wait.
type lap struct{ start, first, last, returned float64 }

// lap queues the job on closed clusters, and then opens one. The script goes before sbatch.
func (l lab) lap(script, winner string) lap {
	l.do("busy", winner)
	done := make(chan testbed.Result)
	go func() {
		done <- l.Do("", "on", "alpha", atWork+script+` sbatch --quiet --wait --output=times "$PWD/job.sh"; `+
			`echo $EPOCHREALTIME; cat times; rm times result`)
	}()
	// The pause lets the agent's shells go idle, as in a real wait, and keeps the start from falling in step with any
	// poll. The job still ends before the real sbatch --wait looks for the second time, after 10 s.
	time.Sleep(6300*time.Millisecond + rand.N(time.Second))
	l.do("free", winner)
	r := <-done
	times := l.numbers(r.Stdout)
	if r.Status != 0 || len(times) != 3 {
		l.Fatal(r)
	}
	return lap{l.logged(winner, started), times[1], times[2], times[0]}
}

func (l lab) reportMedians(sample func() map[string]float64) {
	all := map[string][]float64{}
	for range latencySamples {
		for name, value := range sample() {
			all[name] = append(all[name], value)
		}
	}
	for name, values := range all {
		l.ReportMetric(median(values), name+"-s")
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

// BenchmarkLatency gives the delays around a job's start and end: for jobrace, for a plain job, and for Slurm's own
// federation, which needs a folder that all clusters share.
func BenchmarkLatency(b *testing.B) {
	for _, added := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(fmt.Sprint("+", added), func(b *testing.B) {
			l := newLab(b, fmt.Sprint("latency", added), threeSites...)
			if added > 0 {
				if err := l.Delay(added, threeSites...); err != nil {
					b.Fatal(err)
				}
			}
			l.federate("head_start: 0s", "", "beta", "gamma")
			l.run(timedJob + "; cp job.sh /opt/share/rw")
			race := func(name, script, winner string, sample func(lab, lap) map[string]float64) {
				b.Run(name, func(b *testing.B) {
					l := l.in(b)
					l.do(append([]string{"busy"}, threeSites...)...)
					l.reportMedians(func() map[string]float64 {
						job := l.lap(script, winner)
						figures := sample(l, job)
						figures["first-line"], figures["wait-returns"] = job.first-job.start, job.returned-job.last
						return figures
					})
				})
			}
			const cancelled = "REQUEST_KILL_JOB"
			race("a peer wins", "", "beta", func(l lab, job lap) map[string]float64 {
				return map[string]float64{
					"cancelled": l.lastCancel(job, cancelled, "gamma"),
					"finished":  l.untilMarked(job),
				}
			})
			race("home wins", "", "alpha", func(l lab, job lap) map[string]float64 {
				return map[string]float64{"cancelled": l.lastCancel(job, cancelled, "beta", "gamma")}
			})
			race("plain", "JOBRACE=off", "alpha", func(l lab, job lap) map[string]float64 {
				return map[string]float64{"finished": l.logged("alpha", "_job_complete: .* done") - job.last}
			})
			// No placeholder may be left when the clusters join.
			l.do("reset")
			l.do(append([]string{"federate"}, threeSites...)...)
			const shared = "cd /opt/share/rw; JOBRACE=off"
			race("Slurm's federation", shared, "beta", func(l lab, job lap) map[string]float64 {
				return map[string]float64{"finished": l.logged("beta", "_job_complete: .* done") - job.last}
			})
		})
	}
}
