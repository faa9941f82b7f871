// Package joblog reads the record of a cluster's past jobs: a log in the Standard Workload Format, or sacct's output.
package joblog

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// These bounds, in seconds, keep sums of times from overflowing. A placeholder's date in 2099 is within them.
	latestTime = 1 << 32
	longestRun = 100_000_000
	// MostCPUs is the size of the largest cluster.
	MostCPUs = 100_000_000

	longestLine = 16 << 20
)

// A Job is one that ran.
type Job struct {
	// User is empty if the log does not tell.
	User string
	CPUs int
	// Submit is when the job became eligible. It counts from 1970 if the log has dates.
	Submit time.Duration
	// Wait is negative if the log does not tell. Limit is at least Run.
	Wait, Run, Limit time.Duration
}

// A Log is the jobs of one cluster, in the order of their submission. It has at least one.
type Log struct {
	Name string
	Jobs []Job
	// CPUs is the size of the cluster, which no job exceeds.
	CPUs int
	// Notes say what was left out or presumed.
	Notes []string
}

// Span returns the times of the first submission and the last.
func (l Log) Span() (first, last time.Duration) {
	return l.Jobs[0].Submit, l.Jobs[len(l.Jobs)-1].Submit
}

// Read reads a file, which may be compressed by gzip, or standard input for "-". cpus is the size of the cluster.
// If it is 0, the size comes from the log's header, from a file PATH.machines, or else from the log's busiest moment.
func Read(path string, cpus int) (Log, error) {
	if path == "-" {
		return read("standard input", os.Stdin, cpus)
	}
	file, err := os.Open(path)
	if err != nil {
		return Log{}, err
	}
	defer file.Close()
	if cpus == 0 {
		if cpus, err = readMachines(strings.TrimSuffix(path, ".gz") + ".machines"); err != nil {
			return Log{}, err
		}
	}
	return read(path, file, cpus)
}

// A format takes a log's lines one by one, and puts what it finds into a draft.
type format interface {
	take(line string) error
	finish()
}

type draft struct {
	Log
	// leftOut counts records by the reason, which completes "records that".
	leftOut map[string]int
}

func (d *draft) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func read(name string, source io.Reader, cpus int) (Log, error) {
	d := &draft{Log: Log{Name: name, CPUs: cpus}, leftOut: map[string]int{}}
	var f format
	err := eachLine(name, source, func(line string) error {
		switch {
		case f != nil:
		case strings.ContainsAny(line[:1], ";#") || !strings.Contains(line, "|") && isDigit(line[0]):
			f = &swf{draft: d}
		default:
			f = &sacct{draft: d, seen: map[string]bool{}}
		}
		return f.take(line)
	})
	if err != nil {
		return Log{}, err
	}
	if f == nil {
		return Log{}, fmt.Errorf("%s is empty", name)
	}
	f.finish()
	return d.complete()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// eachLine passes on the lines that are not blank, trimmed, and adds the place to an error.
func eachLine(name string, source io.Reader, take func(line string) error) error {
	buffered := bufio.NewReader(source)
	source = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if source, err = gzip.NewReader(buffered); err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	lines := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	for number := 1; lines.Scan() && lines.Err() == nil; number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.ContainsRune(line, 0) {
			return fmt.Errorf("%s is not text; unpack it first, unless it is compressed by gzip alone", name)
		}
		if strings.ContainsRune(line, '\r') {
			return fmt.Errorf("%s:%d: a line ends in a carriage return alone; end it with a line feed", name, number)
		}
		if line == "" {
			continue
		}
		if err := take(line); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}

func (d *draft) complete() (Log, error) {
	if d.CPUs == 0 {
		d.CPUs = peak(d.Jobs)
		d.note("its size is taken to be the %d CPUs of its busiest moment; --cpus gives the true one", d.CPUs)
	}
	var longest time.Duration
	d.Jobs = slices.DeleteFunc(d.Jobs, func(j Job) bool {
		if j.CPUs > d.CPUs {
			d.leftOut[fmt.Sprintf("need more than its %d CPUs", d.CPUs)]++
			return true
		}
		longest = max(longest, j.Run)
		return false
	})
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(d.leftOut)) {
		reasons = append(reasons, fmt.Sprint(d.leftOut[reason], " that ", reason))
	}
	leftOut := "records left out: " + strings.Join(reasons, ", ")
	switch {
	case len(d.Jobs) == 0 && reasons == nil:
		return Log{}, errors.New(d.Name + " has no job")
	case len(d.Jobs) == 0:
		return Log{}, errors.New(d.Name + " has no job to replay; " + leftOut)
	case reasons != nil:
		d.note("%s", leftOut)
	}
	for i := range d.Jobs {
		// Its own run time would tell the scheduler more about a job without a limit than about any other.
		j := &d.Jobs[i]
		j.Limit = max(cmp.Or(j.Limit, longest), j.Run)
	}
	slices.SortStableFunc(d.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return d.Log, nil
}

// peak returns the most CPUs that were in use at once.
func peak(jobs []Job) (most int) {
	changes := map[time.Duration]int{}
	for _, j := range jobs {
		start := j.Submit + max(j.Wait, 0)
		changes[start] += j.CPUs
		changes[start+j.Run] -= j.CPUs
		most = max(most, j.CPUs)
	}
	used := 0
	for _, at := range slices.Sorted(maps.Keys(changes)) {
		used += changes[at]
		most = max(most, used)
	}
	return most
}

// numbers reads the numbers of one line, and keeps the first mistake.
type numbers struct{ err error }

func (n *numbers) read(name, text string, most float64) float64 {
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || strings.ContainsAny(text, "nN"):
		n.err = cmp.Or(n.err, fmt.Errorf("%s is %.40q, which is not a number", name, text))
	case value > most:
		n.err = cmp.Or(n.err, fmt.Errorf("%s is %.40s, which is more than %.0f", name, text, most))
	default:
		return max(value, -1)
	}
	return 0
}

func (n *numbers) seconds(name, text string, most float64) time.Duration {
	return time.Duration(n.read(name, text, most) * float64(time.Second))
}

func (n *numbers) count(name, text string) int {
	value := n.read(name, text, MostCPUs)
	if value != float64(int(value)) {
		n.err = cmp.Or(n.err, fmt.Errorf("%s is %.40s, which is not a whole number", name, text))
	}
	return int(value)
}
