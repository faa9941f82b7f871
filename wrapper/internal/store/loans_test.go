package store

import (
	"context"
	"os"
	"reflect"
	"testing"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

func TestALoanLastsUntilItsRaceIsSettled(t *testing.T) {
	s := newStore(t)
	r, err := s.Add(Record{Job: job.Job{ID: "7"}, Rules: race.Rules{Token: NewToken()}})
	if err != nil {
		t.Fatal(err)
	}
	paths := []string{"/p/a b\nc", "/p/run*"}
	if err := r.Lend("beta", paths); err != nil {
		t.Fatal(err)
	}
	if got := s.Loans(); !reflect.DeepEqual(got, []Loan{{"7", "beta", paths}}) {
		t.Errorf("while it is active: %q", got)
	}
	r.Settle()
	if got := s.Loans(); got != nil || len(s.list("loans")) > 0 {
		t.Errorf("once it is settled: %q, and the files %q", got, s.list("loans"))
	}
}

func TestOnlyALiveSubmissionIsAwaited(t *testing.T) {
	s := newStore(t)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	done := s.NoteSubmission()
	if s.AwaitSubmissions(impatient) == nil {
		t.Error("one that is under way is not awaited")
	}
	done()
	killed, longAgo := s.file("submitting", NewToken()), time.Now().Add(-2*submissionSilence)
	if err := os.Mkdir(killed, 0o700); err != nil || os.Chtimes(killed, longAgo, longAgo) != nil {
		t.Fatal(err)
	}
	if err := s.AwaitSubmissions(impatient); err != nil || len(s.list("submitting")) > 0 {
		t.Errorf("after one has ended and one was killed: %v, %q", err, s.list("submitting"))
	}
}
