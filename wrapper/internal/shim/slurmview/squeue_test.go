package slurmview

import (
	"errors"
	"strings"
	"testing"

	"jobrace/wrapper/internal/store"
)

// The hidden columns of some rows, sorted by id.
const (
	headings  = "JOBID¦STATE¦UID¦NODELIST¦TIME_LIMIT¦DEPENDENCY¦ARRAY_TASK_ID¦"
	parked    = "20¦PENDING¦500¦¦2:00:00¦(null)¦N/A¦"
	removed   = "20¦CANCELLED¦500¦¦2:00:00¦(null)¦N/A¦"
	waiting   = "21¦PENDING¦500¦¦2:00:00¦(null)¦N/A¦"
	runningAt = "22¦RUNNING¦500¦n1¦2:00:00¦(null)¦N/A¦"
)

func TestSqueueCorrectsOnlyThePlaceholder(t *testing.T) {
	for name, c := range map[string]struct {
		in                 store.PeerJob
		args, answer, want string
	}{
		"widths and literal text": {
			running(), "-o <%i|%.4T|%3t|%M|%L|%R>",
			headings + "JOBID¦STAT¦ST ¦TIME¦TIME_LEFT¦NODELIST(REASON)¦\n" + parked +
				"20¦PEND¦PD ¦0:00¦2:00:00¦(BeginTime)¦\n",
			"<JOBID|STAT|ST |TIME|TIME_LEFT|NODELIST(REASON)>\n<20|RUNN|R  |1:00:00|1:00:00|beta:n1>\n",
		},
		"a name with a line break": {
			running(), "-ho %j,%t", waiting + "a\nb¦PD¦\n" + parked + "c\n¦PD¦\n", "a\nb,PD\nc\n,R\n",
		},
		"a filter that lets it in": {
			running(), "-htR -o %i", parked + "20¦\n" + waiting + "21¦\n" + runningAt + "22¦\n", "20\n22\n",
		},
		"a filter that keeps it out": {running(), "-htPD -o %i", parked + "20¦\n" + waiting + "21¦\n", "21\n"},
		"ended, with no filter":      {ended("FAILED", 3, 0), "-ho %i", parked + "20¦\n", ""},
		"an exit code": {
			ended("FAILED", 3, 0), "-htF -O exit_code:4,reason:0", removed + "0:0 ¦None¦\n", "3:0 NonZeroExitCode\n",
		},
		"an exit code on 22.05":   {ended("FAILED", 3, 0), "-htF -O exit_code:4", removed + "0   ¦\n", "768 \n"},
		"another user's job":      {running(), "-ho %t", "20¦PENDING¦501¦¦2:00:00¦(null)¦N/A¦PD¦\n", "PD\n"},
		"a job that home has run": {running(), "-ho %N", "20¦RUNNING¦500¦n2¦2:00:00¦(null)¦N/A¦n2¦\n", "n2\n"},
		"the same id on another cluster": {
			running(), "-M alpha,gamma -ho %t",
			"CLUSTER: alpha\n" + headings + "ST¦\n" + parked + "PD¦\n\nCLUSTER: gamma\n" + headings + "ST¦\n" +
				parked + "PD¦\n",
			"R\nPD\n",
		},
	} {
		v, _ := viewOf(t, c.in, c.answer)
		if got, _, err := v.Squeue(SqueueSyntax.Parse(strings.Fields("-Si " + c.args))); got != c.want || err != nil {
			t.Errorf("%s: %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestSqueueAsksForPlaceholdersAndSortsThemByTheirTrueValues(t *testing.T) {
	v, calls := viewOf(t, running(),
		"19¦RUNNING¦500¦n1¦2:00:00¦(null)¦N/A¦1:10:00¦19¦\n"+runningAt+"9:00¦22¦\n"+parked+"0:00¦20¦\n")
	got, _, err := v.Squeue(SqueueSyntax.Parse(strings.Fields("-h -t R -S -M -o %i")))
	if got != "19\n20\n22\n" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
	if want := "-h -S -M --states=R,PENDING,CANCELLED --format=%i¦%T¦%U¦%N¦%l¦%E¦%K¦%M¦%i¦"; (*calls)[0] != want {
		t.Errorf("ran squeue %s", (*calls)[0])
	}
}

func TestSqueueNoticesAJobThatStillWaitsForASuccess(t *testing.T) {
	for state, want := range map[string]int{"COMPLETED": 1, "FAILED": 0} {
		v, _ := viewOf(t, ended(state, 0, 0), "21¦PENDING¦500¦¦2:00:00¦afterok:20(failed)¦N/A¦21¦\n")
		_, awaited, err := v.Squeue(SqueueSyntax.Parse([]string{"-hSi", "-o%i"}))
		if len(awaited) != want || err != nil {
			t.Errorf("after %s: %v, %v", state, awaited, err)
		}
	}
}

func TestAnAnswerThatCannotBeReadIsLeftToTheRealCommand(t *testing.T) {
	for args, answer := range map[string]string{
		"-hSi -o %j": parked + "a¦b¦\n",
		"--json":     "a site's notice\n{}",
		"--yaml":     "errors: []\n",
	} {
		v, _ := viewOf(t, running(), answer)
		if got, _, err := v.Squeue(SqueueSyntax.Parse(strings.Fields(args))); !errors.Is(err, ErrUncorrected) {
			t.Errorf("%s: %q, %v", args, got, err)
		}
	}
}

func TestADocumentKeepsTheShapeOfItsRelease(t *testing.T) {
	for _, c := range []struct{ option, answer, want string }{
		{
			"--json", `{"jobs": [{"job_id": 20, "user_id": 500, "job_state": "CANCELLED", ` +
				`"exit_code": 0, "flags": 18446744073709551615}]}`,
			`{"jobs":[{"exit_code":768,"flags":18446744073709551615,"job_id":20,"job_state":"FAILED","user_id":500}]}`,
		},
		{
			"--json", `{"jobs": [{"job_id": 20, "user_id": 500, "job_state": ["CANCELLED"], ` +
				`"exit_code": {"status": ["SUCCESS"], "return_code": {"set": false, "number": 0}}}]}`,
			`{"jobs":[{"exit_code":{"return_code":{"number":3,"set":true},"status":["ERROR"]},` +
				`"job_id":20,"job_state":["FAILED"],"user_id":500}]}`,
		},
		{"--json", `{"jobs": [{"user_id": 500, "job_id": 21}]}`, `{"jobs":[{"user_id":500,"job_id":21}]}`},
		{
			"--yaml",
			"jobs:\n- {job_id: 20, user_id: 500, job_state: [CANCELLED]}\n",
			"jobs:-job_id:20job_state:-FAILEDuser_id:500",
		},
	} {
		v, _ := viewOf(t, ended("FAILED", 3, 0), c.answer)
		got, _, err := v.Squeue(SqueueSyntax.Parse([]string{c.option, "-tall"}))
		if strings.Join(strings.Fields(got), "") != c.want || err != nil {
			t.Errorf("%s became %s, %v", c.answer, got, err)
		}
	}
}
