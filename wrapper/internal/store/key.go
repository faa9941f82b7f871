package store

import "fmt"

// RaceOf returns the race that has this record.
func (s Store) RaceOf(record Record) Race {
	if task := record.Job.Task; task != nil {
		return s.Race(fmt.Sprintf("%s_%d-%s", task.Array, task.Index, record.Rules.Token))
	}
	return s.Race(record.Job.ID + "-" + record.Rules.Token)
}
