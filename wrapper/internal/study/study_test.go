package study

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/joblog"
	"jobrace/wrapper/internal/study/model"
)

var usual = Options{Settings: model.Settings{MaxQueued: 20}, Peers: []int{2}, Shares: []int{50, 100}, Seeds: 2}

// mornings has a job at 9:00 on each of so many days, from ten users in turn. Its run time tells its day.
func mornings(days int) joblog.Log {
	log := joblog.Log{Name: "mornings", CPUs: 4}
	for i := range days {
		run := time.Duration(i+1) * time.Minute
		log.Jobs = append(log.Jobs, joblog.Job{
			User: strconv.Itoa(i % 10), CPUs: 4, Submit: time.Duration(i)*day + 9*time.Hour, Run: run, Limit: run,
		})
	}
	return log
}

func TestEachClusterReplaysOtherWeeksOfTheLogOnTheSameWeekdays(t *testing.T) {
	for seed := range uint64(5) {
		w := equalLayout(mornings(73), 2).draw(seed, 0)
		if len(w.jobs) != 3*70 || w.count != 30 {
			t.Fatalf("%d jobs of %d users", len(w.jobs), w.count)
		}
		for i, j := range w.jobs {
			loggedDay := int(j.Run/time.Minute) - 1
			if j.Submit != time.Duration(i/3)*day || loggedDay%7 != i/3%7 || i%3 > 0 && j.Run == w.jobs[i-1].Run {
				t.Fatalf("seed %d: job %d is %+v", seed, i, j)
			}
		}
	}
	if w := equalLayout(mornings(73), 2).draw(0, week); len(w.jobs) != 3*7 {
		t.Errorf("a week has %d jobs", len(w.jobs))
	}
}

func TestUnequalClustersAndTheirRacers(t *testing.T) {
	w := unequalLayout(mornings(701)).draw(1, 0)
	var jobs, racers [3]int
	few, half := w.racers(10), w.racers(50)
	for _, j := range w.jobs {
		jobs[j.Home]++
	}
	for home, users := range w.users {
		for _, user := range users {
			if half[user] {
				racers[home]++
			} else if few[user] {
				t.Errorf("user %d races only when fewer do", user)
			}
		}
	}
	if !slices.Equal(w.cpus, []int{4, 8, 4}) || racers != [3]int{5, 10, 5} ||
		jobs[0] != 700 || jobs[1] != 1400 || math.Abs(float64(jobs[2])-700*lightLoad) > 50 {
		t.Error(w.cpus, jobs, racers)
	}
}

// The racer's second job waits an hour at home. If it runs on the peer, the user there waits half an hour for it.
func TestTheReportShowsWhatRacersGainAndOthersLose(t *testing.T) {
	setup := model.Setup{Settings: usual.Settings, Way: model.HomeAlone, CPUs: []int{1, 1}, Jobs: []model.Job{
		{CPUs: 1, Run: time.Hour, Limit: time.Hour},
		{CPUs: 1, Run: time.Hour, Limit: time.Hour},
		{Home: 1, User: 1, CPUs: 1, Submit: 30 * time.Minute, Run: time.Hour, Limit: time.Hour},
	}}
	alone, _ := model.Replay(setup)
	setup.Way, setup.Racers = model.Jobrace, []bool{true, false}
	raced, err := model.Replay(setup)
	if err != nil {
		t.Fatal(err)
	}
	tallies := [][]tally{tallyUp(setup, raced, alone)}
	all, peer := figures(tallies, 0, 2), figures(tallies, 1, 2)
	near := func(got, want float64) bool { return math.Abs(got-want) < 1 }
	if !near(all.Racers.Mean, 0) || !near(all.Racers.Alone, 1800) || !near(all.Others.Mean, 1800) ||
		!near(all.Others.Alone, 0) || all.Submissions != 4.0/3 || peer.Racers != nil || peer.Submissions != 2 {
		t.Errorf("%+v %+v %+v %+v", all, all.Racers, all.Others, peer)
	}
}

func TestSeedsArePooledAndTheirRangeIsKept(t *testing.T) {
	got := waits([]waitSum{{1, 10, 40}, {}, {3, 30, 60}})
	if want := (Waits{Mean: 10, Alone: 25, Ratio: 0.4, Least: 0.25, Most: 0.5}); *got != want {
		t.Errorf("%+v", got)
	}
}

func TestAReportCanBeRepeatedAndEncodedHoweverShortTheLog(t *testing.T) {
	o := usual
	o.Unequal = true
	for _, days := range []int{1, 2, 20} {
		report, err := Run([]joblog.Log{mornings(days)}, o)
		again, _ := Run([]joblog.Log{mornings(days)}, o)
		if diff := cmp.Diff(report, again); err != nil || diff != "" || len(report.Layouts[1].Rows) != 8 {
			t.Fatal(days, err, diff)
		}
		if _, err := json.Marshal(report); err != nil {
			t.Error(days, err)
		}
	}
}

func TestDaysWithoutAJobAreRefused(t *testing.T) {
	log, o := mornings(700), usual
	log.Jobs, o.Days = []joblog.Job{log.Jobs[0], log.Jobs[699]}, 1
	if _, err := Run([]joblog.Log{log}, o); err == nil || !strings.Contains(err.Error(), "no job") {
		t.Error(err)
	}
}

func TestSeveralLogsMustCoverOnePeriod(t *testing.T) {
	whole, early, late := mornings(20), mornings(10), mornings(20)
	late.Jobs = late.Jobs[10:]
	_, err := Run([]joblog.Log{early, late}, usual)
	if err == nil || !strings.Contains(err.Error(), "different times") {
		t.Error(err)
	}
	report, err := Run([]joblog.Log{whole, late}, usual)
	if err != nil || len(report.Logs[0].Notes) > 0 || !strings.Contains(report.Logs[1].Notes[0], "47% of the period") {
		t.Error(report.Logs, err)
	}
}
