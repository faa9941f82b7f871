//go:build testbed

package bench

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"
)

// arrays defines functions that submit 10 s tasks and return when they have ended. A task on a peer has ended when
// its files are home. The placeholder that outlives the array, marked by a DelayBoot of 330 days, is not waited for.
const arrays = `array() {
  "$@" --wrap 'hostname >>/opt/share/rw/begun; sleep 10'
  while [[ $(/usr/bin/squeue -h -O DelayBoot | grep -v '^330-') ]]; do sleep 0.2; done
}
by_hand() {
  for site in alpha beta gamma; do
    ssh "$site" bash <<<"$(declare -f array); array /usr/bin/sbatch --array=1-$(($1 / 3))" &
  done
  wait
}
`

// runTasks returns the seconds that a command takes, and checks that each of its tasks began once.
func (l lab) runTasks(command string, tasks int) float64 {
	seconds := l.numbers(l.run(arrays + ": >/opt/share/rw/begun; timed " + command))[0] / 1e6
	if begun := l.run("wc -l </opt/share/rw/begun"); begun != fmt.Sprint(tasks) {
		l.Fatal(begun, "tasks began")
	}
	return seconds
}

// overheads returns how much longer than its 10 s each task that has run on a site held its CPU.
func (l lab) overheads(site string) (seconds []float64) {
	log := l.do("root", site, "cat /var/log/slurm/slurmctld.log")
	lines := regexp.MustCompile(`(?m)^\[(\S+)\] .*(?:` + started + `|_job_complete: JobId)=([\d_]+)(.* done$)?`)
	starts := map[string]time.Time{}
	for _, line := range lines.FindAllStringSubmatch(log, -1) {
		at, err := time.Parse("2006-01-02T15:04:05.000", line[1])
		if err != nil {
			l.Fatal(err)
		}
		if start, seen := starts[line[2]]; !seen {
			starts[line[2]] = at
		} else if extra := at.Sub(start).Seconds() - 10; line[3] != "" && extra > 0 {
			seconds = append(seconds, extra)
		}
	}
	return seconds
}

// BenchmarkArray gives the speed-up on three equal clusters over home alone, and the share of all starts that were
// wasted. A start is counted in its controller's log, and a task that began by the task itself.
// The ceiling is the speed-up of the same tasks split by hand, with no gates and no files brought home.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{96, 1000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			l := newLab(b, "array", threeSites...)
			l.federate("head_start: 0s", "", "beta", "gamma")
			spread := l.runTasks(fmt.Sprint("array sbatch --array=1-", tasks), tasks)
			var starts float64
			for _, site := range threeSites {
				starts += l.numbers(l.do("root", site, "grep -cE '"+started+"' /var/log/slurm/slurmctld.log"))[0]
			}
			b.ReportMetric(100*(starts-float64(tasks))/starts, "wasted-%")
			b.ReportMetric(spread, "spread-s")
			onPeers := append(l.overheads("beta"), l.overheads("gamma")...)
			b.ReportMetric(median(l.overheads("alpha")), "home-overhead-s")
			b.ReportMetric(median(onPeers), "peer-overhead-s")
			b.ReportMetric(slices.Min(onPeers), "least-peer-overhead-s")
			if tasks < 1000 {
				byHand := l.runTasks(fmt.Sprint("by_hand ", tasks), tasks)
				alone := l.runTasks(fmt.Sprint("array sbatch --no-race --array=1-", tasks), tasks)
				b.ReportMetric(alone/spread, "speed-up")
				b.ReportMetric(alone/byHand, "ceiling")
			}
		})
	}
}
