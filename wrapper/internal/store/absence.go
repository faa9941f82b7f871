package store

import (
	"errors"
	"fmt"
	"os"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

func (s Store) put(folder, name, content string) error {
	if err := os.MkdirAll(s.file(folder), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(s.file(folder, name), []byte(content))
}

// Disable keeps a cluster out of all races until the given time, or for a zero time until Enable.
func (s Store) Disable(cluster string, until time.Time) error {
	return s.put("disabled", cluster, until.UTC().Format(time.RFC3339))
}

// Enable undoes Disable, and ends a rest.
func (s Store) Enable(cluster string) error {
	for _, file := range []string{s.file("disabled", cluster), s.streakFile(cluster)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Disabled returns the clusters that are disabled at present, each with a reason for the user.
func (s Store) Disabled(now time.Time) map[string]string {
	reasons := map[string]string{}
	for _, cluster := range s.list("disabled") {
		content, err := os.ReadFile(s.file("disabled", cluster))
		switch until, _ := time.Parse(time.RFC3339, string(content)); {
		case errors.Is(err, os.ErrNotExist):
		case until.IsZero():
			reasons[cluster] = fmt.Sprintf("disabled until `jobrace enable %s`", cluster)
		case now.Before(until):
			end := until.Local().Format("Jan 2 15:04")
			reasons[cluster] = fmt.Sprintf("disabled until %s, or `jobrace enable %s`", end, cluster)
		}
	}
	return reasons
}

// Absence says why a cluster is not to be entered at present, or nothing if it may be.
// A job that leaves home out ignores a rest.
func (s Store) Absence(cluster string, homeOut bool, now time.Time) string {
	if why := s.Disabled(now)[cluster]; why != "" || homeOut {
		return why
	}
	return s.Resting(cluster, now)
}

// NoteLogin records that a cluster lets jobrace in only while the file mark exists, or for an empty one, not at all.
func (s Store) NoteLogin(cluster, mark string) error { return s.put("logins", cluster, mark) }

// NoteAccess records that a cluster has let jobrace in.
func (s Store) NoteAccess(cluster string) {
	if s.NeedsLogin(cluster) {
		os.Remove(s.file("logins", cluster))
	}
}

// NeedsLogin goes by the last connection, or the end of the last login. It uses no network.
func (s Store) NeedsLogin(cluster string) bool {
	mark, err := os.ReadFile(s.file("logins", cluster))
	return err == nil && !exists(string(mark))
}
