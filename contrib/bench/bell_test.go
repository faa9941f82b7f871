//go:build testbed

package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// watchOpens returns a function that tells how often a folder and the things in it have been opened since, a second.
func (l lab) watchOpens(site, folder string) func() float64 {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err == nil {
		// Equal events in a row are merged, so the closes must come between.
		_, err = unix.InotifyAddWatch(fd, filepath.Join(l.do("path", site), folder), unix.IN_OPEN|unix.IN_CLOSE)
	}
	if err != nil {
		l.Fatal(os.NewSyscallError("inotify", err))
	}
	began := time.Now()
	return func() (opens float64) {
		defer unix.Close(fd)
		events := make([]byte, 1<<20)
		size, err := unix.Read(fd, events)
		if err != nil {
			l.Fatal("nothing was opened: ", err)
		}
		for events = events[:size]; len(events) > 0; {
			var event unix.InotifyEvent
			header, _ := binary.Decode(events, binary.NativeEndian, &event)
			if events = events[header+int(event.Len):]; event.Mask&unix.IN_OPEN != 0 {
				opens++
			}
		}
		return opens / time.Since(began).Seconds()
	}
}

// BenchmarkBell gives the files and folders that the agent opens on a peer while races wait, at first and after four
// minutes, and the delay of a start after such a wait. Each of its peers is a spool of its own on one site, so that one
// wait serves all samples.
func BenchmarkBell(b *testing.B) {
	const many = 20
	l := newLab(b, "bell", "alpha", "beta")
	text := "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n"
	for i := range latencySamples + 1 {
		text += fmt.Sprintf("  beta%d: {scheduler: slurm, ssh: beta, spool: ~/spool%[1]d}\n", i)
	}
	l.run(timedJob("") + "cat >~/.config/jobrace/federation.yaml <<'END'\n" + text + "END")
	l.do("busy", "alpha", "beta")
	queued := 0
	submit := func(peer, jobs int) {
		l.submit(fmt.Sprintf("sbatch --race=alpha,beta%d --job-name=on%[1]d --output=times%[1]d", peer), jobs)
		queued += jobs
		l.await("every sibling", 2*time.Minute, func() bool { return l.queued("beta") == queued })
	}
	opens := func(when string, period time.Duration) {
		ofMany, ofOne := l.watchOpens("beta", "/u/ada/spool0/attempts"), l.watchOpens("beta", "/u/ada/spool1/attempts")
		time.Sleep(period)
		b.ReportMetric(ofMany(), fmt.Sprintf("%s-%d-races-opens/s", when, many))
		b.ReportMetric(ofOne(), when+"-1-race-opens/s")
	}
	l.do("on", "beta", "mkdir -p -m 700 spool{0,1} spool{0,1}/attempts; touch spool{0,1}/attempts/bell")
	submit(0, many)
	submit(1, 1)
	opens("first", 20*time.Second)
	for peer := 2; peer <= latencySamples; peer++ {
		submit(peer, 1)
	}
	l.do("on", "beta", "squeue --noheader --format=%i | xargs -I ID scontrol update JobId=ID StartTime=now+1day")
	l.do("free", "beta")
	time.Sleep(4 * time.Minute)
	// Twenty folders are listed once in this time.
	opens("later", 82*time.Second)

	var delays []float64
	for peer := 1; peer <= latencySamples; peer++ {
		time.Sleep(rand.N(time.Second))
		l.do("on", "beta", fmt.Sprint("scontrol update StartTime=now JobName=on", peer))
		var times []float64
		l.await("the job's output", time.Minute, func() bool {
			times = l.numbers(l.run(fmt.Sprintf("cat times%d 2>/dev/null || :", peer)))
			return len(times) == 2
		})
		delays = append(delays, times[0]-l.logged("beta", started))
	}
	b.ReportMetric(median(delays), "later-first-line-s")
	b.ReportMetric(quantile(delays, 1), "later-first-line-longest-s")
}
