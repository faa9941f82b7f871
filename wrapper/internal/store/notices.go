package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/split"
)

// Notices are what needs the user's eye. They lie beside the stores, so that a command on any of the clusters that
// share a home shows them: notices/NAME holds those of one run, a line each, and unread/NAME says that none has
// shown them.

// AddNotices adds to the notices of a run, and returns all that it has.
func (s Store) AddNotices(run string, notices []string) ([]string, error) {
	base := Store{filepath.Dir(s.Dir)}
	all := base.notices(run)
	known := len(all)
	for _, notice := range notices {
		notice = strings.ReplaceAll(notice, "\n", `\n`)
		if !slices.Contains(all, notice) {
			all = append(all, notice)
		}
	}
	if len(all) == known {
		return all, nil
	}
	return all, errors.Join(base.put("notices", run, strings.Join(all, "\n")), touch(base.file("unread", run)))
}

func (s Store) notices(run string) []string {
	data, _ := os.ReadFile(s.file("notices", run))
	return split.At(string(data), "\n")
}

// A Notice is something about one job's result.
type Notice struct{ Job, Text string }

// NoticeName names a run's notices.
func NoticeName(jobID, attempt string) string { return jobID + "@" + filepath.Base(attempt) }

// TakeUnread returns the notices that no command has shown, and counts them as shown.
func TakeUnread() (unread []Notice) {
	dir, _ := Base()
	base := Store{dir}
	runs := base.list("unread")
	slices.Sort(runs)
	for _, run := range runs {
		if os.Remove(base.file("unread", run)) == nil {
			id, _, _ := strings.Cut(run, "@")
			for _, text := range base.notices(run) {
				unread = append(unread, Notice{id, text})
			}
		}
	}
	return unread
}

func (s Store) tidyNotices(before time.Time) {
	base := Store{filepath.Dir(s.Dir)}
	for _, run := range base.list("notices") {
		if written(base.file("notices", run)).Before(before) {
			os.Remove(base.file("unread", run))
			os.Remove(base.file("notices", run))
		}
	}
}
