//go:build testbed

package bench

import (
	"fmt"
	"regexp"
	"testing"
	"time"
)

// project makes a job that reads and writes in and beside its folder.
const project = `cat >job.sh <<'END'
#!/bin/bash
python3 -c 'print(1)' ~/data/set >../result; echo $SLURM_JOB_ID >made
END
mkdir -p ~/data; echo 1 >~/data/set
`

// timedRsync needs no login, since the agent has its connection too.
const timedRsync = `timed rsync -a -e 'ssh -o ControlMaster=auto -o ControlPersist=60 -o ControlPath=/tmp/bench' \
  ./ beta:theirs 2>/dev/null`

// BenchmarkFootprint gives the time to plan a job, and those of the check at its start and the sweep at its end over
// that of an unchanged rsync -a. They are medians of five runs that alternate.
func BenchmarkFootprint(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			l := newLab(b, "footprint", "alpha", "beta")
			l.federate("head_start: 0s", "", "beta")
			l.do("busy", "alpha")
			l.run(copying + project + fmt.Sprintf("fill %d 100 100; jobrace sync; ", files/100) + timedRsync)
			var planning, checks, sweeps, rsyncs []float64
			for round := range 6 {
				log := l.run(`id=$(sbatch --parsable --wait job.sh); sleep 1
grep " job=$id " ~/.local/state/jobrace/*/agent.log`)
				rsync := l.numbers(l.run(timedRsync))[0] / 1e6
				// The first job has the agent log in and read its manifests.
				if round > 0 {
					planned, _ := time.ParseDuration(regexp.MustCompile(`planning=(\S+)`).FindStringSubmatch(log)[1])
					planning, rsyncs = append(planning, planned.Seconds()), append(rsyncs, rsync)
					checks, sweeps = append(checks, l.lasted(log, "refresh")), append(sweeps, l.lasted(log, "fetch"))
				}
			}
			b.ReportMetric(1000*median(planning), "planning-ms")
			b.ReportMetric(1000*median(rsyncs), "rsync-ms")
			b.ReportMetric(median(checks)/median(rsyncs), "check/rsync")
			b.ReportMetric(median(sweeps)/median(rsyncs), "sweep/rsync")
		})
	}
}

// lasted returns the seconds from a step in one job's lines of the agent's log to the next step.
func (l lab) lasted(log, step string) float64 {
	match := regexp.MustCompile(`time=(\S+) \S+ msg=` + step + ` .*\ntime=(\S+)`).FindStringSubmatch(log)
	if match == nil {
		l.Fatal("no ", step, " in ", log)
	}
	began, _ := time.Parse(time.RFC3339, match[1])
	ended, _ := time.Parse(time.RFC3339, match[2])
	return ended.Sub(began).Seconds()
}
