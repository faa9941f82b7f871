package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/sbatch"
)

// SacctCommand prints what Read needs.
const SacctCommand = "sacct -aXP -S now-90days -o JobID,User,Eligible,Start,End,NCPUS,Timelimit"

// sacctColumns lists those that are needed, each with the names that will do, the best first.
var sacctColumns = [...][]string{
	idColumn:     {"JobID", "JobIDRaw"},
	userColumn:   {"User", "UID"},
	submitColumn: {"Eligible", "Submit"},
	startColumn:  {"Start"},
	endColumn:    {"End"},
	cpusColumn:   {"NCPUS", "AllocCPUS", "ReqCPUS"},
	limitColumn:  {"Timelimit", "TimelimitRaw"},
}

const (
	idColumn = iota
	userColumn
	submitColumn
	startColumn
	endColumn
	cpusColumn
	limitColumn
)

// leadIn is how long before the first end of a job sacct's period is taken to begin.
const leadIn = time.Hour

// sacct reads the output of sacct --parsable or --parsable2, or several such one after the other.
type sacct struct {
	*draft
	header string
	names  []string
	places [len(sacctColumns)]int
	// seen holds the runs so far, since one that spans two periods is listed for both.
	seen map[string]bool
}

func split(line string) []string {
	fields := strings.Split(line, "|")
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields
}

func (s *sacct) takeHeader(line string) error {
	s.header, s.names = line, split(line)
	if len(s.names) == 1 {
		return fmt.Errorf("%.40q begins neither a log in the Standard Workload Format nor the output of `%s`, "+
			"which has | between its columns", line, SacctCommand)
	}
	for column, names := range sacctColumns {
		place := -1
		for _, name := range names {
			if place < 0 {
				place = slices.IndexFunc(s.names, func(s string) bool { return strings.EqualFold(s, name) })
			}
		}
		if s.places[column] = place; place < 0 {
			return fmt.Errorf("the first line names no column %s; use `%s`", names[0], SacctCommand)
		}
	}
	return nil
}

func (s *sacct) take(line string) error {
	if s.header == "" || line == s.header {
		return s.takeHeader(line)
	}
	fields := split(line)
	if len(fields) != len(s.names) {
		return fmt.Errorf("the header has %d fields, and this line has %d", len(s.names), len(fields))
	}
	field := func(column int) (name, text string) {
		return s.names[s.places[column]], fields[s.places[column]]
	}
	_, id := field(idColumn)
	if strings.Contains(id, ".") {
		s.leftOut["are steps of other jobs"]++
		return nil
	}
	var n numbers
	_, user := field(userColumn)
	submit, start, end := n.date(field(submitColumn)), n.date(field(startColumn)), n.date(field(endColumn))
	j := Job{
		User: strings.Clone(user), CPUs: n.count(field(cpusColumn)), Limit: n.limit(field(limitColumn)),
		// A job that was requeued may be eligible after its start.
		Submit: min(cmp.Or(submit, start), start), Run: max(end-start, time.Second),
	}
	j.Wait = start - j.Submit
	switch run := fmt.Sprint(id, " ", int64(start)); {
	case n.err != nil:
	case start == 0 || j.CPUs <= 0:
		s.leftOut["did not run"]++
	case end == 0:
		s.leftOut["have not ended"]++
	case end < start || j.Run > longestRun*time.Second:
		s.leftOut["have an impossible end"]++
	case s.seen[run]:
		s.leftOut["are listed twice"]++
	default:
		s.seen[run], s.Jobs = true, append(s.Jobs, j)
	}
	return n.err
}

// finish moves the jobs that were submitted long before sacct's period to its beginning. They are listed because they
// lasted into it, and would make the weeks before it look idle.
func (s *sacct) finish() {
	begin, moved := latestTime*time.Second, 0
	for _, j := range s.Jobs {
		begin = min(begin, j.Submit+j.Wait+j.Run-leadIn)
	}
	for i := range s.Jobs {
		if j := &s.Jobs[i]; j.Submit < begin {
			waited := min(begin-j.Submit, j.Wait)
			j.Submit, j.Wait, j.Run = begin, j.Wait-waited, j.Run-(begin-j.Submit-waited)
			moved++
		}
	}
	if moved > 0 {
		s.note("jobs that count only from an hour before the first end in the log: %d", moved)
	}
}

// date returns the time since 1970, or 0 for one that has not come.
func (n *numbers) date(name, text string) time.Duration {
	if text == "Unknown" || text == "None" {
		return 0
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		var at time.Time
		at, err = time.ParseInLocation("2006-01-02T15:04:05", text, time.Local)
		seconds = at.Unix()
	}
	if err != nil || seconds < 0 || seconds > latestTime {
		n.err = cmp.Or(n.err, fmt.Errorf("%s is %.40q, and not a time such as 2026-01-31T14:05:00; "+
			"run sacct without SLURM_TIME_FORMAT", name, text))
		return 0
	}
	return time.Duration(seconds) * time.Second
}

// limit returns 0 for a job that has none of its own.
func (n *numbers) limit(name, text string) time.Duration {
	minutes, limited := sbatch.Minutes(text)
	if !limited && !slices.Contains([]string{"", "UNLIMITED", "Partition_Limit", "INVALID", "0", "00:00:00"}, text) {
		n.err = cmp.Or(n.err, fmt.Errorf("%s is %.40q, and not a time limit such as 1-12:00:00", name, text))
	}
	return time.Duration(min(minutes, longestRun/60)) * time.Minute
}
