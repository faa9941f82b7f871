package slurmview

import (
	"strings"
	"testing"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

func sacctWith(t *testing.T, figures job.Figures, line string, answers ...string) string {
	t.Helper()
	v, _ := viewOf(t, ended("COMPLETED", 0, 0), answers...)
	v.Figures = func(store.PeerJob) job.Figures { return figures }
	args := SacctSyntax.Parse(strings.Fields(line))
	window, _ := SacctSelection(args, noon)
	output, err := v.Sacct(args, window)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func TestEachComponentGetsItsOwnSteps(t *testing.T) {
	figures := job.Figures{Known: true, Rows: []job.Row{
		{"jobid": "+0", "totalcpu": "00:01.500"}, {"jobid": "+0.batch", "maxrss": "1572864"},
		{"jobid": "+1", "totalcpu": "00:02.500"}, {"jobid": "+1.0", "maxrss": "5120"},
	}}
	component := func(raw, shown string) string {
		hidden := strings.Replace(accountOf(raw, at(10, 0)), "assigned¦"+raw, "assigned¦"+shown, 1)
		return hidden + shown + "¦00:00:00¦\n"
	}
	got := sacctWith(t, figures, "-nPj20 -o jobid,totalcpu,maxrss",
		sacctTitles+"JobID¦TotalCPU¦MaxRSS\n"+component("20", "20+0")+component("21", "20+1"))
	if want := "20+0|00:01.500|\n20+0.batch||1.50M\n20+1|00:02.500|\n20+1.0||5K\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPoolsUsageIsTheBatchSteps(t *testing.T) {
	figures := job.Figures{Known: true, Usage: job.Usage{UserMs: 3_600_000, SystemMs: 2500, MemoryKiB: 4500}}
	got := sacctWith(t, figures, "-nPj20 -o totalcpu,systemcpu,maxrss",
		sacctTitles+"TotalCPU¦SystemCPU¦MaxRSS\n"+accountOf("20", at(10, 0))+"00:00:00¦00:00:00¦\n")
	if want := "01:00:02|00:02.500|\n01:00:02|00:02.500|4500K\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPollingForStatesReadsNoFigures(t *testing.T) {
	v, _ := viewOf(t, ended("COMPLETED", 0, 0), sacctTitles+"State\n"+accountOf("20", at(10, 0))+"CANCELLED\n")
	v.Figures = func(store.PeerJob) job.Figures { panic("read") }
	args := SacctSyntax.Parse(strings.Fields("-nXPj20 -o state"))
	window, _ := SacctSelection(args, noon)
	if got, err := v.Sacct(args, window); got != "COMPLETED\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
