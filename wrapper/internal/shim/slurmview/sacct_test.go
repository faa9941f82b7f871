package slurmview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jobrace/wrapper/internal/store"
)

const sacctTitles = "JobIDRaw¦Cluster¦NodeList¦JobID¦UID¦Submit¦ReqCPUS¦ReqNodes¦ReqTRES¦"

// accountOf returns the hidden columns of a job that never ran at home.
func accountOf(id string, submitted time.Time) string {
	return fmt.Sprintf("%s¦alpha¦None assigned¦%[1]s¦500¦%s¦2¦1¦cpu=2¦", id, submitted.Format(standardTime))
}

func expectSacct(t *testing.T, in store.PeerJob, line, want string, answers ...string) (calls []string) {
	t.Helper()
	v, made := viewOf(t, in, answers...)
	args := SacctSyntax.Parse(strings.Fields(line))
	window, _ := SacctSelection(args, noon)
	if got, err := v.Sacct(args, window); got != want || err != nil {
		t.Errorf("sacct %s: %v\n got %q\nwant %q", line, err, got, want)
	}
	return *made
}

func TestSacctAddsTheBatchStepWithOneQuery(t *testing.T) {
	expectSacct(t, ended("TIMEOUT", 0, 15), "-Pj20 -o jobid,state,exitcode,cputime,partition",
		"JobID|State|ExitCode|CPUTime|Partition\n20|TIMEOUT|0:0|01:00:00|main\n20.batch|CANCELLED|0:15|01:00:00|\n",
		sacctTitles+"JobID¦State¦ExitCode¦CPUTime¦Partition\n"+accountOf("20", at(10, 0))+
			"20¦CANCELLED by 500¦0:0¦00:00:00¦main\n")
}

func TestSacctLooksUpAPlaceholderThatItsFiltersMiss(t *testing.T) {
	titles := sacctTitles + "JobID¦JobName¦State\n"
	calls := expectSacct(t, running(), "-nXP -s R --name x", "19|a\nb|RUNNING\n20|x|RUNNING\n21|x|RUNNING\n",
		titles+accountOf("19", noon)+"19¦a\nb¦RUNNING\n"+accountOf("21", noon)+"21¦x¦RUNNING\n",
		titles+accountOf("20", at(10, 0))+"20¦x¦PENDING\n")
	if !strings.Contains(calls[1], " -X -P --name x --jobs=20 ") {
		t.Errorf("the second query is %s", calls[1])
	}
}

func TestSacctLeavesAnOlderJobWithTheSameID(t *testing.T) {
	expectSacct(t, running(), "-nXPj20 -o state", "CANCELLED\n",
		sacctTitles+"State\n"+accountOf("20", noon.AddDate(-1, 0, 0))+"CANCELLED\n")
}

func TestSacctKeepsFixedColumns(t *testing.T) {
	expectSacct(t, ended("OUT_OF_MEMORY", 0, 9), "-Xj20,21 -o jobid,state,elapsed%4", ""+
		"JobID       State Elap \n"+
		"------ ---------- ---- \n"+
		"20     OUT_OF_ME+ 00:30:00 \n"+
		"21      COMPLETED 00:00:07 \n", ""+
		"JobIDRaw Cluster   NodeList JobID       State Elap \n"+
		"-------- ------- ---------- ------ ---------- ---- \n"+
		"20         alpha None assi+ 20     CANCELLED+ 00:00:00 \n"+
		"21         alpha         n1 21      COMPLETED 00:00:07 \n",
		sacctTitles+"JobID¦State¦Elapsed\n"+accountOf("20", at(10, 0))+"20¦CANCELLED by 500¦00:00:00\n")
}

func TestAWindowHoldsAJobThatWasInItsStatesAtTheTime(t *testing.T) {
	for line, want := range map[string]bool{
		"": true, "-S 11:31": false, "-S yesterday -E 09:59": false,
		"-S 06/12-11:00 -E 2030-06-12T11:01": true, "-S now-45minutes": true,
		"-s R": false, "-s R -S 11:15": true, "-s PD -S 11:15": false, "-s pending -S 10:30": true,
		"-s F -S today": false, "-s F -S today -E now": true, "-s CD,CA -S today -E now": false, "-s F -j 20": true,
	} {
		window, _ := SacctSelection(SacctSyntax.Parse(strings.Fields(line)), noon)
		if window.holds(ended("FAILED", 3, 0), noon) != want {
			t.Errorf("sacct %s: want %v of %+v", line, want, window)
		}
	}
}
