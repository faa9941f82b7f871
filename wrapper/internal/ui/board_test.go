package ui

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func waiting() race.Summary {
	return race.Summary{ID: "1042", Name: "train", State: "pending", Siblings: []race.Sibling{
		{Cluster: "alpha", JobID: "1042", State: "pending", Reason: "Priority",
			ExpectedStart: noon.Add(49 * time.Hour)},
		{Cluster: "beta", JobID: "50017", State: "pending", Reason: "Resources", ExpectedStart: noon.Add(time.Hour)},
		{Cluster: "gamma", State: race.Submitting, Reason: "connecting and copying files",
			Copy: &race.Copy{Done: 1 << 20, Total: 4 << 20}},
		{Cluster: "delta", State: race.Skipped, Reason: "it said \x1b[2J\nthis"},
	}}
}

func TestTheTableGivesUpColumnsAsTheWindowNarrows(t *testing.T) {
	for width, want := range map[int]string{
		80: `1042  train  pending
  CLUSTER  JOB    STATE       START        REASON
  alpha    1042   pending     Mar 4 13:00  Priority
  beta     50017  pending     13:00        Resources
  gamma    -      submitting  -            [##        ] 25% of 4 MiB
  delta    -      skipped     -            it said  [2J this`,
		36: `1042  train  pending
  CLUSTER  STATE       REASON
  alpha    pending     Priority
  beta     pending     Resources
  gamma    submitting  [#   ] 25% o…
  delta    skipped     it said  [2J…`,
	} {
		got := Window{Width: width, Height: 24}.Frame([]race.Summary{waiting()}, noon)
		if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAFrameFitsEveryWindow(t *testing.T) {
	array := waiting()
	array.Tasks = &race.Progress{Total: 10, Completed: 4, Failed: job.IndicesOf(7)}
	races, styles := []race.Summary{waiting(), array, waiting()}, regexp.MustCompile("\x1b\\[[0-9;]*m")
	for width := 1; width < 100; width++ {
		for height := 1; height < 20; height++ {
			lines := Window{Width: width, Height: height, Colour: true}.Frame(races, noon)
			for _, line := range lines {
				bare := styles.ReplaceAllString(line, "")
				if len(lines) > height || uniseg.StringWidth(bare) > width || strings.Contains(bare, "\x1b") {
					t.Fatalf("in %d by %d: %q", width, height, lines)
				}
			}
		}
	}
}

func TestInALowWindowWhatHasEndedGivesWay(t *testing.T) {
	var races []race.Summary
	for i, state := range []string{"completed", "failed", "pending", "running"} {
		races = append(races, waiting())
		races[i].ID, races[i].State = fmt.Sprint(i), state
	}
	want := []string{"2  train  pending", "3  train  running", "and 2 more"}
	if diff := cmp.Diff(want, Window{Width: 80, Height: 3}.Frame(races, noon)); diff != "" {
		t.Error(diff)
	}
}

func TestTheLogHasALineForEachChangeAndNoneForProgress(t *testing.T) {
	var out strings.Builder
	log, summary := NewLog(&out), waiting()
	log.Show([]race.Summary{summary})
	out.Reset()
	summary.Siblings[2].Copy.Done++
	summary.Siblings[1] = race.Sibling{Cluster: "beta", JobID: "50017", State: "running"}
	summary.State, summary.Winner = "running", "beta"
	log.Show([]race.Summary{summary})
	got := regexp.MustCompile(`\d\d:\d\d:\d\d `).ReplaceAllString(out.String(), "")
	if want := "1042   beta 50017 running\n1042 train running on beta\n"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestWideCharactersTakeTwoColumns(t *testing.T) {
	if got := (Window{Width: 8}).line(cell{text: "1 "}, cell{text: "訓練訓練"}); got != "1 訓練…" {
		t.Errorf("got %q", got)
	}
}
