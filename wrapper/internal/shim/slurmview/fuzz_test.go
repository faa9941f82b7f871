package slurmview

import (
	"errors"
	"strings"
	"testing"
	"time"

	"jobrace/wrapper/internal/store"
)

func FuzzCommands(f *testing.F) {
	f.Add("-o %i|%.9T -S t", "7\x1fPENDING\x1f1\x1f\x1f1:00\x1f\x1f\x1fPD\x1f7\x1fPENDING\x1f\n")
	f.Add("--json", `{"jobs":[{"job_id":7,"user_id":1,"exit_code":{"return_code":0}}]}`)
	f.Add("-S now-1d", "a b c d\n- - - -")
	f.Add("job 7", "JobId=7 JobName=a UserId=u(1) JobState=PENDING NumNodes=1\n")
	f.Add("-o %9999999999999T", "7\x1fPENDING\x1f1\x1f\x1f\x1f\x1f\x1fP\x1fPD\x1fx\x1f\n")
	f.Fuzz(func(t *testing.T, line, answer string) {
		words := strings.Fields(line)
		v := View{
			UID:      "1",
			Now:      at(12, 0),
			PeerJobs: map[string]store.PeerJob{"7": running()},
			Run:      func([]string) (string, error) { return answer, nil },
		}
		window, _ := SacctSelection(SacctSyntax.Parse(words), v.Now)
		_, sacctErr := v.Sacct(SacctSyntax.Parse(words), window)
		_, _, squeueErr := v.Squeue(SqueueSyntax.Parse(words))
		for _, err := range []error{sacctErr, squeueErr} {
			if err != nil && !errors.Is(err, ErrUncorrected) && !strings.Contains(line, "--y") {
				t.Errorf("the real command is not fallen back on: %v", err)
			}
		}
		v.PeerJobs = nil
		if shown, err := v.ShowJob(ScontrolSyntax.Parse(words)); err == nil && shown != answer {
			t.Errorf("with no placeholder, %q became %q", answer, shown)
		}
	})
}

func FuzzTimes(f *testing.F) {
	f.Add("now-2weeks", uint32(90061))
	f.Add("1/2-15:04", uint32(59))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if parsed, readable := parseTime(text, at(12, 0)); !readable && !parsed.IsZero() {
			t.Errorf("%q is unreadable, and %s", text, parsed)
		}
		parseClock(text)
		length := time.Duration(seconds) * time.Second
		for _, written := range []string{clock(length), shortClock(length)} {
			if got, _ := parseClock(written); got != length {
				t.Errorf("%s is written %q, and read as %s", length, written, got)
			}
		}
	})
}

func FuzzJobLists(f *testing.F) {
	f.Add("12.batch,13_[1,5],14+1")
	f.Fuzz(func(t *testing.T, list string) {
		if items := SplitJobLists(list); strings.Join(items, ",") != list || len(JobIDs(list)) != len(items) {
			t.Errorf("%q has the items %q", list, items)
		}
	})
}
