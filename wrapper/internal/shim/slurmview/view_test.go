package slurmview

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// These tests script the real command's answers, to reach what a testbed cannot easily be made to say.
// That Slurm answers in these shapes is tested in contrib/e2e.

func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if prefix, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"SQUEUE", "SACCT", "SLURM"}, prefix) {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// at returns a time of the day on which all these tests take place.
func at(hour, minute int) time.Time { return time.Date(2030, 6, 12, hour, minute, 0, 0, time.Local) }

var noon = at(12, 0)

// running is job 20, submitted at 10:00 and on beta since 11:00.
func running() store.PeerJob {
	return store.PeerJob{
		PeerJob:   race.PeerJob{ID: "20", Cluster: "beta", State: "RUNNING", Nodes: "beta:n1", Started: at(11, 0)},
		Submitted: at(10, 0),
	}
}

// ended is that job after its end at 11:30.
func ended(state string, exitCode, signal int) store.PeerJob {
	in := running()
	in.State, in.Ended, in.ExitCode, in.Signal = state, at(11, 30), exitCode, signal
	return in
}

// viewOf is user 500's view on alpha at noon. The real command gives the answers in turn, with ¦ for the separator.
func viewOf(t *testing.T, in store.PeerJob, answers ...string) (v View, calls *[]string) {
	calls = new([]string)
	return View{
		Cluster:  "alpha",
		UID:      "500",
		Now:      noon,
		PeerJobs: map[string]store.PeerJob{in.ID: in},
		Run: func(args []string) (string, error) {
			*calls = append(*calls, strings.ReplaceAll(strings.Join(args, " "), separator, "¦"))
			if len(*calls) > len(answers) {
				t.Fatalf("too many queries: %q", *calls)
			}
			return strings.ReplaceAll(answers[len(*calls)-1], "¦", separator), nil
		},
	}, calls
}

func TestCommandLinesAreReadAsGetoptReadsThem(t *testing.T) {
	args := SqueueSyntax.Parse([]string{
		"-hltR", "7", "--stat", "PD", "--node=n1", "-o", "-h", "--future", "-j", "--", "-8",
	})
	if got := args.Values("states"); !slices.Equal(got, []string{"R", "PD"}) {
		t.Errorf("states %q", got)
	}
	if args.Get("nodelist", "") != "n1" || args.Get("format", "") != "-h" || args.Doubtful ||
		!slices.Equal(args.Operands, []string{"7", "-8"}) {
		t.Errorf("read as %+v", args)
	}
	if got := strings.Join(args.Without("states", "long"), " "); got != "-h --node=n1 -o -h --future -j" {
		t.Errorf("passed on as %q", got)
	}
	for _, word := range []string{"-o", "--format", "-h?"} {
		if !SqueueSyntax.Parse([]string{word}).Doubtful {
			t.Errorf("%s was taken for a good command line", word)
		}
	}
}

func TestJobListsNameTheirJobs(t *testing.T) {
	if got := JobIDs("12.batch,13_[1,5],14+1", "15"); !slices.Equal(got, []string{"12", "13_[1,5]", "14", "15"}) {
		t.Errorf("%q", got)
	}
	if JobIDs() != nil || JobIDs("") == nil {
		t.Error("no list, which means every job, was confused with an empty one")
	}
}

func TestDurationsAreWrittenAndReadBack(t *testing.T) {
	for seconds, want := range map[time.Duration]string{
		0: "00:00:00 0:00", 59: "00:00:59 0:59", 600: "00:10:00 10:00",
		3600: "01:00:00 1:00:00", 86399: "23:59:59 23:59:59", 90061: "1-01:01:01 1-01:01:01",
	} {
		length := seconds * time.Second
		if got := clock(length) + " " + shortClock(length); got != want {
			t.Errorf("%v is written %q", length, got)
		}
		for text := range strings.FieldsSeq(want) {
			if got, _ := parseClock(text); got != length {
				t.Errorf("%s is read as %v", text, got)
			}
		}
	}
	for _, text := range []string{"UNLIMITED", "2030-06-12T11:00:00", "30", ""} {
		if _, isDuration := parseClock(text); isDuration {
			t.Errorf("%q is read as a duration", text)
		}
	}
}

func TestTimesFollowTheUsersFormat(t *testing.T) {
	yesterday := at(9, 5).AddDate(0, 0, -1)
	for format, want := range map[string]string{
		"": "2030-06-11T09:05:00", "standard": "2030-06-11T09:05:00",
		"relative": "Ystday 09:05", "%a %R, Jan 100%%": "Tue 09:05, Jan 100%",
	} {
		t.Setenv("SLURM_TIME_FORMAT", format)
		if got := (View{Now: noon}).timestamp(yesterday, ""); got != want {
			t.Errorf("%q gives %q", format, got)
		}
	}
}

func TestShowJobIsNotMisledByAJobsName(t *testing.T) {
	const settings = " UserId=ada(500) JobState=PENDING Reason=BeginTime TimeLimit=02:00:00 EndTime=Unknown " +
		"NodeList= NumNodes=1 Comment=ExitCode=7\n"
	other := "JobId=21 JobName=JobId=20" + settings
	v, _ := viewOf(t, running(), "JobId=20 JobName=a JobState=x"+settings+other)
	want := "JobId=20 JobName=a JobState=x UserId=ada(500) JobState=RUNNING Reason=None TimeLimit=02:00:00 " +
		"EndTime=2030-06-12T13:00:00" +
		" NodeList=beta:n1 BatchHost=beta:n1 NumNodes=1 Comment=ExitCode=7\n" + other
	if got, err := v.ShowJob(ScontrolSyntax.Parse([]string{"-o", "show", "job"})); got != want || err != nil {
		t.Errorf("%v\n got %q\nwant %q", err, got, want)
	}
}
