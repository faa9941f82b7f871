package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

// Notices are what needs the user's eye. They lie beside the stores, so that a command on any of the clusters that
// share a home shows them: notices/NAME holds those of one run, a line each, and unread/NAME says that none has
// shown them.

// AddNotices adds to the notices of a run, and returns all that it has.
func (s Store) AddNotices(run string, notices []string) ([]string, error) {
	file := filepath.Join(filepath.Dir(s.Dir), "notices", run)
	all := readNotices(file)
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
	err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), atomicfile.Write(file, []byte(strings.Join(all, "\n"))))
	return all, errors.Join(err, touch(filepath.Join(filepath.Dir(s.Dir), "unread", run)))
}

func readNotices(file string) []string {
	data, _ := os.ReadFile(file)
	return strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' })
}

// A Notice is something about one job's result.
type Notice struct{ Job, Text string }

// NoticeName names a run's notices.
func NoticeName(jobID, attempt string) string { return jobID + "@" + filepath.Base(attempt) }

// TakeUnread returns the notices that no command has shown, and counts them as shown.
func TakeUnread() (unread []Notice) {
	base, _ := Base()
	runs, _ := names(filepath.Join(base, "unread"))
	slices.Sort(runs)
	for _, run := range runs {
		if os.Remove(filepath.Join(base, "unread", run)) == nil {
			id, _, _ := strings.Cut(run, "@")
			for _, text := range readNotices(filepath.Join(base, "notices", run)) {
				unread = append(unread, Notice{id, text})
			}
		}
	}
	return unread
}

func (s Store) tidyNotices(before time.Time) {
	base := filepath.Dir(s.Dir)
	runs, _ := names(filepath.Join(base, "notices"))
	for _, run := range runs {
		if info, err := os.Stat(filepath.Join(base, "notices", run)); err == nil && info.ModTime().Before(before) {
			os.Remove(filepath.Join(base, "unread", run))
			os.Remove(filepath.Join(base, "notices", run))
		}
	}
}
