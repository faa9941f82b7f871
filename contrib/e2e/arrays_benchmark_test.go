//go:build testbed

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// arrayBench defines timed, which runs an array of 10 s tasks and prints the milliseconds until home's queue is empty, which
// for a task on a peer is when its files are home.
const arrayBench = `set -e
export PATH=` + prefix + `/bin:$PATH JOBRACE_CONFIG=~/bench/federation.yaml XDG_STATE_HOME=~/bench/state
mkdir -p ~/bench/folder; cd ~/bench/folder
echo '` + threeSites + `' >$JOBRACE_CONFIG
timed() {
  local began=${EPOCHREALTIME/.}
  sbatch --quiet "$@" --wrap 'echo $(hostname) >>/opt/share/rw/begun; sleep 10'
  while [[ $(/usr/bin/squeue -h) ]]; do sleep 0.2; done
  echo $(((${EPOCHREALTIME/.} - began) / 1000))
}
`

// BenchmarkArray gives the speed-up on three equal clusters over home alone, and the share of all starts that were wasted.
// A start on a peer is counted in its controller's log, and a task that began by the task itself.
func BenchmarkArray(b *testing.B) {
	bed := slurmYard.borrow(b)
	must := func(b *testing.B, args ...string) float64 {
		r := bed.testbed("", args...)
		if r.status != 0 {
			b.Fatal(r)
		}
		n, _ := strconv.ParseFloat(strings.TrimSpace(r.stdout), 64)
		return n
	}
	starts := func(b *testing.B) (n float64) {
		for _, site := range []string{"alpha", "beta", "gamma"} {
			n += must(b, "root", site, "grep -cE 'sched: Allocate JobId|_start_job: Started JobId' /var/log/slurm/slurmctld.log; true")
		}
		return n
	}
	for _, tasks := range []int{96, 1000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			for b.Loop() {
				must(b, "reset")
				must(b, "on", "alpha", "rm -rf bench /opt/share/rw/begun; ssh beta rm -rf bench; ssh gamma rm -rf bench")
				before := starts(b)
				spread := must(b, "on", "alpha", arrayBench+fmt.Sprint("timed --array=1-", tasks))
				if begun := must(b, "on", "alpha", "wc -l </opt/share/rw/begun"); begun != float64(tasks) {
					b.Fatal(begun, "tasks began")
				}
				all := starts(b) - before
				b.ReportMetric(100*(all-float64(tasks))/all, "wasted-%")
				b.ReportMetric(spread/1000, "spread-s")
				if tasks < 1000 {
					b.ReportMetric(must(b, "on", "alpha", arrayBench+fmt.Sprint("timed --no-race --array=1-", tasks))/spread, "speed-up")
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
