//go:build testbed

package bench

import (
	"fmt"
	"testing"
)

// copying defines the folder's making and the two ways to copy it, both of which start a program and log in.
// Each first copy goes to a new folder, since deleting one slows the disk for a while.
const copying = `fill() {
  for ((i = 0; i < $1; i++)); do
    mkdir "$i"; head -c $(($2 * $3)) /dev/urandom | split -a 3 -b "$3" - "$i/"
  done
}
ours() { sync; timed jobrace sync; }
theirs() { sync; timed rsync -a ./ "beta:theirs$1"; }
`

// BenchmarkCopy gives the time of jobrace sync over that of rsync -a, as medians of five runs that alternate.
func BenchmarkCopy(b *testing.B) {
	shapes := []struct{ folders, files, size int }{
		{10, 100, 4 << 10},
		{100, 100, 4 << 10},
		{1, 4, 16 << 20},
		{10, 4, 16 << 20},
	}
	for _, shape := range shapes {
		b.Run(fmt.Sprintf("%d files of %d KiB", shape.folders*shape.files, shape.size>>10), func(b *testing.B) {
			l := newLab(b, "copy", "alpha", "beta")
			l.federate("", "", "beta")
			l.run(copying + "mkdir ~/ours; cd ~/ours; " + fmt.Sprintln("fill", shape.folders, shape.files, shape.size))
			var times []float64
			for round := range 5 {
				both := fmt.Sprintf("mv ~/ours* ~/ours%d; cd ~/ours*\n"+
					"for _ in first unchanged; do ours; theirs %[1]d; done", round)
				times = append(times, l.numbers(l.run(copying+both))...)
				count := fmt.Sprintf("find .jobrace -type f -path '*/ours%d/*/???' | wc -l", round)
				if arrived := l.do("on", "beta", count); arrived != fmt.Sprint(shape.folders*shape.files) {
					b.Fatal(arrived, "files arrived")
				}
			}
			for i, name := range []string{"first", "unchanged"} {
				ours, theirs := median(column(times, 2*i, 4)), median(column(times, 2*i+1, 4))
				b.ReportMetric(ours/1000, name+"-ms")
				b.ReportMetric(ours/theirs, name+"/rsync")
			}
		})
	}
}
