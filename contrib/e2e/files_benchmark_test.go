//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// copyBench defines the folder's making, the two ways to copy it, and timed, which prints microseconds.
// Both ways start a program and log in. Each first copy goes to a new folder, since deleting one slows the disk for a while.
const copyBench = `set -e
export PATH=` + prefix + `/bin:$PATH JOBRACE_CONFIG=~/bench/federation.yaml XDG_STATE_HOME=~/bench/state
fill() { for ((i = 0; i < $1; i++)); do mkdir "$i"; head -c $(($2 * $3)) /dev/urandom | split -a 3 -b "$3" - "$i/"; done; }
aim() { echo "clusters: {alpha: {scheduler: slurm}, beta: {scheduler: slurm, ssh: beta, paths: {~/bench/folder: ~/bench/ours$1}}}" >$JOBRACE_CONFIG; }
ours() { jobrace sync; }
theirs() { rsync -a ./ "beta:bench/theirs$1"; }
timed() { sync; local began=${EPOCHREALTIME/.}; "$@" >/dev/null; echo $((${EPOCHREALTIME/.} - began)); }
`

// BenchmarkCopy gives the time of jobrace sync over that of rsync -a, as medians of runs that alternate.
func BenchmarkCopy(b *testing.B) {
	bed := slurmYard.borrow(b)
	run := func(b *testing.B, script string) string {
		r := bed.testbed("", "on", "alpha", copyBench+script)
		if r.status != 0 {
			b.Fatal(r)
		}
		return r.stdout
	}
	const clean = "rm -rf ~/bench; ssh beta rm -rf bench\n"
	defer run(b, clean)
	for _, shape := range []struct{ folders, files, size int }{{10, 100, 4 << 10}, {100, 100, 4 << 10}, {1, 4, 16 << 20}, {10, 4, 16 << 20}} {
		b.Run(fmt.Sprintf("%d files of %d KiB", shape.folders*shape.files, shape.size>>10), func(b *testing.B) {
			run(b, clean+fmt.Sprintln("ssh beta mkdir bench; mkdir -p ~/bench/folder; cd ~/bench/folder; fill", shape.folders, shape.files, shape.size))
			var times [4][]float64
			for round := 0; b.Loop(); round++ {
				script := fmt.Sprintf("cd ~/bench/folder; aim %d; for _ in first unchanged; do timed ours; timed theirs %[1]d; done", round)
				for i, field := range strings.Fields(run(b, script)) {
					microseconds, _ := strconv.ParseFloat(field, 64)
					times[i] = append(times[i], microseconds/1000)
				}
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2] }
			b.ReportMetric(0, "ns/op")
			for i, name := range []string{"first", "unchanged"} {
				b.ReportMetric(median(2*i), name+"-ms")
				b.ReportMetric(median(2*i)/median(2*i+1), name+"/rsync")
			}
		})
	}
}
