//go:build testbed

package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var loadSeed = flag.Uint64("seed", 1, "picks the background load of BenchmarkQueueWait")

const (
	// Each cluster has two nodes, and every job takes a whole one.
	nodes        = 2
	utilisation  = 0.8
	meanRun      = 12.0
	warmUp       = 40.0
	probes       = 50
	probeSpacing = 6.0
	wholeNode    = "--quiet --exclusive --output=/dev/null"
)

// A strategy is how the measured jobs are submitted. Its command may use $cluster, which is picked at random.
type strategy struct{ name, setUp, command string }

var strategies = []strategy{
	{"home alone", "account", "/usr/bin/sbatch --chdir=/tmp"},
	{"random cluster", "account", "/usr/bin/sbatch --chdir=/tmp -M $cluster"},
	{"sbatch -M", "account", "/usr/bin/sbatch --chdir=/tmp -M alpha,beta,gamma"},
	{"Slurm's federation", "federate", "/usr/bin/sbatch --chdir=/tmp"},
	{"jobrace", "account", "sbatch"},
}

// schedule returns a script that submits other people's jobs to each cluster as a Poisson stream, with exponential
// run times, and the measured ones by the function measured. It is the same for every strategy.
func schedule(seed uint64) string {
	type event struct {
		at      float64
		command string
	}
	var events []event
	random := rand.New(rand.NewPCG(seed, 0))
	gap := func() float64 { return random.ExpFloat64() * meanRun / (nodes * utilisation) }
	for _, site := range threeSites {
		for at := gap(); at < warmUp+probes*probeSpacing; at += gap() {
			run := random.ExpFloat64() * meanRun
			const other = "/usr/bin/sbatch %s --chdir=/tmp -M %s --time=%d --wrap 'sleep %.1f'"
			events = append(events, event{at, fmt.Sprintf(other, wholeNode, site, 1+int(run/60), run)})
		}
	}
	for i := range probes {
		events = append(events, event{
			warmUp + probeSpacing*(float64(i)+random.Float64()),
			"measured " + threeSites[random.IntN(len(threeSites))],
		})
	}
	slices.SortFunc(events, func(a, b event) int { return int(1e6 * (a.at - b.at)) })
	var script strings.Builder
	script.WriteString(`zero=${EPOCHREALTIME/.}; at() { local left=$((zero + $1 - ${EPOCHREALTIME/.})); ` +
		`((left <= 0)) || sleep "${left}e-6"; }` + "\n")
	for _, e := range events {
		fmt.Fprintf(&script, "at %.0f; %s\n", e.at*1e6, e.command)
	}
	return script.String()
}

// BenchmarkQueueWait gives the time from sbatch to a job's first line. Each strategy has three clusters of its own,
// and all of them get the same load at the same time.
func BenchmarkQueueWait(b *testing.B) {
	labs := make([]lab, len(strategies))
	for i, s := range strategies {
		labs[i] = newLab(b, fmt.Sprint("wait", i), threeSites...)
		labs[i].do(append([]string{s.setUp}, threeSites...)...)
		labs[i].federate("head_start: 0s", "", "beta", "gamma")
		labs[i].run(`printf '#!/bin/bash\necho $((${EPOCHREALTIME/.} - $1)) >>/opt/share/rw/waits\n' >job.sh; ` +
			`: >/opt/share/rw/waits`)
	}
	var running errgroup.Group
	for i, s := range strategies {
		measured := fmt.Sprintf("measured() { local cluster=$1; %s %s --time=1 job.sh ${EPOCHREALTIME/.}; }\n",
			s.command, wholeNode)
		running.Go(func() error { return labs[i].Do("", "on", "alpha", atWork+measured+schedule(*loadSeed)).Err() })
	}
	if err := running.Wait(); err != nil {
		b.Fatal(err)
	}
	for i, s := range strategies {
		var waits []float64
		labs[i].await("every measured job", 5*time.Minute, func() bool {
			waits = labs[i].numbers(labs[i].run("cat /opt/share/rw/waits"))
			return len(waits) == probes
		})
		b.Run(s.name, func(b *testing.B) {
			var sum float64
			for _, wait := range waits {
				sum += wait
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum/probes/1e6, "mean-s")
			b.ReportMetric(median(waits)/1e6, "median-s")
			b.ReportMetric(quantile(waits, 0.9)/1e6, "p90-s")
		})
	}
}
