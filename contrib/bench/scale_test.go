//go:build testbed

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// usage prints the processor seconds and the resident MiB of the agent and all that descends from it.
const usage = `python3 - "$(jobrace agent status | sed -n 's/.* pid \([0-9]*\);.*/\1/p')" <<'END'
import glob, os, sys
def family(pid):
    children = " ".join(open(name).read() for name in glob.glob(f"/proc/{pid}/task/*/children"))
    own = open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()
    return [own] + [stat for child in children.split() for stat in family(child)]
stats = family(sys.argv[1])
seconds = sum(int(n) for s in stats for n in s[11:15]) / os.sysconf("SC_CLK_TCK")
print(seconds, sum(int(s[21]) for s in stats) * os.sysconf("SC_PAGE_SIZE") / 2**20)
END`

// countQueries has a site note each call of a command that asks its controller or its accounts.
const countQueries = `for name in squeue sacct sinfo scontrol; do
  printf '#!/bin/sh\nhostname >>/opt/share/rw/queries\nexec /usr/bin/%s "$@"\n' $name >/usr/local/bin/$name
  chmod 755 /usr/local/bin/$name
done`

func closedLab(b *testing.B, label string) lab {
	l := newLab(b, label, threeSites...)
	l.do("root", "alpha", "echo MaxJobCount=50000 >>/etc/slurm/slurm.conf")
	l.do("restart", "alpha")
	l.do(append([]string{"busy"}, threeSites...)...)
	l.run(`printf '#!/bin/bash\necho hello\n' >job.sh`)
	return l
}

// submit returns the seconds that a shell loop takes.
func (l lab) submit(command string, jobs int) float64 {
	loop := fmt.Sprintf("loop() { for ((i = 0; i < %d; i++)); do %s job.sh; done; }; timed loop", jobs, command)
	return l.numbers(l.run(loop))[0] / 1e6
}

// BenchmarkPending gives what races cost while they wait, with every one of them queued on both peers.
func BenchmarkPending(b *testing.B) {
	l := closedLab(b, "pending")
	l.federate("", "max_queued: 1000", "beta", "gamma")
	for _, site := range threeSites {
		l.do("root", site, countQueries)
	}
	for _, races := range []int{200, 1000} {
		b.Run(fmt.Sprint(races), func(b *testing.B) {
			const minutes = 2
			l := l.in(b)
			l.submit("sbatch", races-l.queued("alpha"))
			l.await("every sibling", 10*time.Minute, func() bool {
				return l.queued("beta") == races && l.queued("gamma") == races
			})
			time.Sleep(10 * time.Second)
			before := l.numbers(l.run(": >/opt/share/rw/queries; " + usage))
			time.Sleep(minutes * time.Minute)
			after, queries, most := l.numbers(l.run(usage)), l.run("cat /opt/share/rw/queries"), 0
			for _, site := range threeSites {
				most = max(most, strings.Count(queries, site))
			}
			b.ReportMetric(float64(most)/minutes, "queries/min")
			b.ReportMetric(100*(after[0]-before[0])/(minutes*60), "%core")
			b.ReportMetric(max(before[1], after[1]), "MiB")
		})
	}
}

// BenchmarkLoop gives the cost of each submission in a shell loop, and the agent's until all have
// passed their head start.
func BenchmarkLoop(b *testing.B) {
	for _, jobs := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			plain := closedLab(b, "loop").submit("/usr/bin/sbatch", jobs)
			l := closedLab(b, "loop")
			l.federate("", "", "beta", "gamma")
			shim := l.submit("sbatch", jobs)
			l.await("every race under way", 5*time.Minute, func() bool {
				time.Sleep(5 * time.Second)
				const countOpen = `grep -rl '"open":true' ~/.local/state/jobrace --include=state.json | wc -l`
				return l.run(countOpen) == fmt.Sprint(jobs)
			})
			agent := l.numbers(l.run(usage))
			if raced := l.numbers(l.run(countRaced))[0]; raced != float64(jobs) {
				b.Fatal(raced, "jobs raced")
			}
			b.ReportMetric(1000*plain/float64(jobs), "real-ms/job")
			b.ReportMetric(1000*(shim-plain)/float64(jobs), "added-ms/job")
			b.ReportMetric(1000*agent[0]/float64(jobs), "agent-ms/job")
			b.ReportMetric(agent[1], "MiB")
		})
	}
}
