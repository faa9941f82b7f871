package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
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
	record.Version = versionFor(record.Spreads() || record.Job.Task != nil)
	record.Home.Status.ID = record.Job.ID
	draft, r := s.Race("."+NewToken()), s.RaceOf(record)
	err := draft.write(record)
	if err == nil {
		err = os.Rename(draft.file(""), r.file(""))
	}
	if err != nil {
		os.RemoveAll(draft.file(""))
		return Race{}, err
	}
	if err = r.Activate(); err == nil && record.Rules.HomeOut {
		// Without this only the reason that squeue gives is wrong.
		_ = r.ListAsParked()
	}
	return r, err
}

func (r Race) write(record Record) error {
	text, err := json.Marshal(record)
	if err = errors.Join(err, os.MkdirAll(r.file(""), 0o700)); err != nil {
		return err
	}
	err = os.WriteFile(r.file("record.json"), text, 0o600)
	if err != nil || record.StaysHome != "" {
		return err
	}
	return errors.Join(os.WriteFile(r.file("script"), record.Job.Script, 0o600),
		os.WriteFile(r.file("environ"), []byte(strings.Join(record.Job.Env, "\x00")), 0o600))
}
