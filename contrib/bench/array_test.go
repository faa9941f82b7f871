//go:build testbed

package bench

import (
	"fmt"
	"testing"
)

// runArray returns the seconds until an array of 10 s tasks has ended, which for a task on a peer is when its files are
// home. The placeholder that outlives the array, marked by a DelayBoot of 330 days, is not waited for.
func (l lab) runArray(options string, tasks int) float64 {
	return l.numbers(l.run(fmt.Sprintf(`array() {
  sbatch %s --array=1-%d --wrap 'hostname >>/opt/share/rw/begun; sleep 10'
  while [[ $(/usr/bin/squeue -h -O DelayBoot | grep -v '^330-') ]]; do sleep 0.2; done
}
timed array`, options, tasks)))[0] / 1e6
}

// BenchmarkArray gives the speed-up on three equal clusters over home alone, and the share of all starts that were
// wasted. A start is counted in its controller's log, and a task that began by the task itself.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{96, 1000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			l := newLab(b, "array", threeSites...)
			l.federate("head_start: 0s", "", "beta", "gamma")
			spread := l.runArray("", tasks)
			if begun := l.run("wc -l </opt/share/rw/begun"); begun != fmt.Sprint(tasks) {
				b.Fatal(begun, "tasks began")
			}
			var starts float64
			for _, site := range threeSites {
				starts += l.numbers(l.do("root", site, "grep -cE '"+started+"' /var/log/slurm/slurmctld.log"))[0]
			}
			b.ReportMetric(100*(starts-float64(tasks))/starts, "wasted-%")
			b.ReportMetric(spread, "spread-s")
			if tasks < 1000 {
				b.ReportMetric(l.runArray("--no-race", tasks)/spread, "speed-up")
			}
		})
	}
}
