package slurmview

import (
	"errors"
	"strings"
	"testing"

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
		v := View{UID: "1", Now: at(12, 0), StandIns: map[string]store.StandIn{"7": running()}, Run: func([]string) (string, error) { return answer, nil }}
		window, _ := SacctSelection(SacctSyntax.Parse(words), v.Now)
		_, sacctErr := v.Sacct(SacctSyntax.Parse(words), window)
		_, _, squeueErr := v.Squeue(SqueueSyntax.Parse(words))
		for _, err := range []error{sacctErr, squeueErr} {
			if err != nil && !errors.Is(err, ErrUncorrected) && !strings.Contains(line, "--y") {
				t.Errorf("the real command is not fallen back on: %v", err)
			}
		}
		v.StandIns = nil
		if shown, err := v.ShowJob(ScontrolSyntax.Parse(words)); err == nil && shown != answer {
			t.Errorf("with no placeholder, %q became %q", answer, shown)
		}
	})
}
