package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// RaceOf returns the race that has this record.
func (s Store) RaceOf(record Record) Race {
	if task := record.Job.Task; task != nil {
		return s.Race(fmt.Sprintf("%s_%d-%s", task.Array, task.Index, record.Rules.Token))
	}
	return s.Race(record.Job.ID + "-" + record.Rules.Token)
}

// Add records a submission that has its id. Nothing lists it until it is whole.
// It does not wait for the disk: a record that is lost leaves a plain job.
func (s Store) Add(record Record) (Race, error) {
	if err := os.MkdirAll(s.file("races"), 0o700); err != nil {
		return Race{}, err
	}
	return s.add(record, s.Race("."+NewToken()).file(""))
}

func (s Store) add(record Record, draft string) (Race, error) {
	record.Version = Version
	record.Home.Status.ID = record.Job.ID
	r := s.RaceOf(record)
	err := writeDraft(draft, record)
	if err == nil {
		err = os.Rename(draft, r.file(""))
	}
	if err != nil {
		os.RemoveAll(draft)
		return Race{}, err
	}
	if err = r.Activate(); err == nil && record.Rules.HomeOut {
		// Without this only the reason that squeue gives is wrong.
		_ = r.ListAsParked()
	}
	return r, err
}

// writeDraft must not make the folder's parent, whose absence may be what keeps a deposed agent from storing.
func writeDraft(draft string, record Record) error {
	text, err := json.Marshal(record)
	if err = errors.Join(err, os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(draft, name), data, 0o600) }
	if err = write("record.json", text); err != nil || record.StaysHome != "" && record.Home.Place == nil {
		return err
	}
	environ := strings.Join(record.Job.Env, "\x00")
	return errors.Join(write("script", record.Job.Script), write("environ", []byte(environ)))
}
