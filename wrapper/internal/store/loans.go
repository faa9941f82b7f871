package store

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/atomicfile"
)

// A Loan is the files that a job changes on a peer, and that no later job may use until they are home.
//
// The agent calls Lend and AwaitSubmissions, and then looks for rivals among the races. A submission calls
// NoteSubmission, and then looks at the Loans. So at least one of two rivals learns of the other.
type Loan struct {
	ID, Cluster string
	Paths       []string
}

// Lend records a loan, which lasts until the job has ended or home has started it.
func (r Race) Lend(cluster string, paths []string) error {
	return r.store.put("loans", r.Key+"@"+cluster, strings.Join(paths, "\x00"))
}

// Loans returns those that last, and removes the others.
func (s Store) Loans() (loans []Loan) {
	for _, entry := range s.list("loans") {
		key, cluster, _ := strings.Cut(entry, "@")
		r, name := s.Race(key), s.file("loans", entry)
		summary, _ := r.Summary()
		if !r.IsActive() || summary.Ended() || summary.Winner != "" && summary.Winner != cluster {
			os.Remove(name)
		} else if paths, err := os.ReadFile(name); err == nil {
			loans = append(loans, Loan{r.ID(), cluster, strings.Split(string(paths), "\x00")})
		}
	}
	return loans
}

// A submission renews its note at each beat. One that has been silent for long was killed.
const (
	submissionBeat    = 5 * time.Second
	submissionSilence = time.Minute
)

// NoteSubmission says, until done is called, that home may have a job that has no race yet.
func (s Store) NoteSubmission() (done func()) {
	note := s.file("submitting", NewToken())
	_ = os.MkdirAll(note, 0o700) // If that fails, so will the race's record.
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for pause.For(ctx, submissionBeat) {
			_ = os.Chtimes(note, time.Now(), time.Now())
		}
	}()
	return func() {
		stop()
		os.Remove(note)
	}
}

// AwaitSubmissions returns when those that are under way now have ended.
func (s Store) AwaitSubmissions(ctx context.Context) error {
	tokens, err := names(s.file("submitting"))
	for _, token := range tokens {
		note := s.file("submitting", token)
		for info := atomicfile.Revalidate(note); info != nil; info = atomicfile.Revalidate(note) {
			if time.Since(info.ModTime()) > submissionSilence {
				os.Remove(note)
				break
			}
			if !pause.For(ctx, 20*time.Millisecond) {
				return errors.New("a job that may use the same files is still being submitted")
			}
		}
	}
	return err
}
