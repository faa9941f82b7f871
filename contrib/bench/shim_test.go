//go:build testbed

package bench

import (
	"fmt"
	"testing"
	"time"

	"jobrace/shared/federation"
)

const shimPairs = 200

// compare times a shim and the real command in turns, each going first every other time. Its metrics begin with label.
func (l lab) compare(prepare, command, label string) {
	times := l.numbers(l.run(fmt.Sprintf(`for ((i = 0; i < %d; i++)); do
  %s
  if ((i %% 2)); then real=$(timed /usr/bin/%[3]s); sleep 0.02; shim=$(timed %[3]s)
  else shim=$(timed %[3]s); sleep 0.02; real=$(timed /usr/bin/%[3]s); fi
  echo $real $shim; sleep 0.02
done`, shimPairs, prepare, command)))
	plain, shim := median(column(times, 0, 2))/1000, median(column(times, 1, 2))/1000
	l.ReportMetric(plain, label+"real-ms")
	l.ReportMetric(shim-plain, label+"added-ms")
}

// BenchmarkShim gives the median time that a shim adds to the real command, whose target is under 10 ms. The agent
// works on the same processors. The first racing calls also share those with the peers, which take in max_queued
// siblings each. Real peers do that on machines of their own.
func BenchmarkShim(b *testing.B) {
	l := newLab(b, "shim", threeSites...)
	l.do(append([]string{"busy"}, threeSites...)...)
	l.run(`printf '#!/bin/bash\n#SBATCH --time=5\n#SBATCH --mem=100\npython3 train.py\n' >job.sh`)
	b.Run("no federation file", func(b *testing.B) { l.in(b).compare("", "sbatch job.sh", "") })
	for _, count := range []int{2, 10} {
		b.Run(fmt.Sprint(count, " peers"), func(b *testing.B) {
			l := l.in(b)
			var peers []string
			for i := range count {
				peers = append(peers, fmt.Sprint(threeSites[1+i%2], i))
			}
			l.do("reset")
			l.do(append([]string{"busy"}, threeSites...)...)
			l.run("jobrace agent stop; rm -rf ~/.local/state/jobrace")
			l.federate("", "", peers...)
			l.compare("", "sbatch job.sh", "crowded-")
			l.await("the peers full", time.Minute, func() bool {
				return l.queued("beta")+l.queued("gamma") == count*federation.DefaultMaxQueued
			})
			l.compare("", "sbatch job.sh", "")
			if raced := l.numbers(l.run(countRaced))[0]; raced != 2*shimPairs {
				b.Fatal(raced, "jobs raced")
			}
		})
	}
	b.Run("racing off", func(b *testing.B) { l.in(b).compare("export JOBRACE=off", "sbatch job.sh", "") })
	b.Run("srun", func(b *testing.B) { l.in(b).compare("", "srun --version", "") })
	b.Run("squeue", func(b *testing.B) {
		l.in(b).compare("((i)) || id=$(/usr/bin/squeue -h -o %i | sed -n 1p)", "squeue --jobs=$id", "")
	})
}

// countRaced prints how many jobs are pending in a race that no peer stays out of.
const countRaced = `jobrace status --json | python3 -c 'import json, sys
print(sum(race["state"] == "pending" and all(s["state"] != "skipped" for s in race["siblings"])
          for race in json.load(sys.stdin)))'`
