package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
)

// A Draft is a submission that lacks only its id, so that most of the writing is done while the real command runs.
// Nothing lists it until it is committed.
type Draft struct {
	record Record
	files  Race
	// text is for file, which is record.json and still empty. In it, the draft's key stands for the id.
	text []byte
	file *os.File
	err  error
}

// Draft begins a record. Commit reports any failure.
func (s Store) Draft(record Record) *Draft {
	record.Version = versionFor(record.Spreads() || record.Job.Task != nil)
	d := &Draft{record: record, files: s.Race("." + NewToken())}
	record.Job.ID, record.Home.Status.ID = d.files.Key, d.files.Key
	if d.text, d.err = encodeRecord(&record); d.err != nil {
		return d
	}
	if d.err = os.MkdirAll(d.files.file(""), 0o700); d.err != nil {
		return d
	}
	d.file, d.err = os.OpenFile(d.files.file("record.json"), os.O_WRONLY|os.O_CREATE, 0o600)
	if record.StaysHome == "" {
		d.err = errors.Join(d.err, os.WriteFile(d.files.file("script"), record.Job.Script, 0o600),
			os.WriteFile(d.files.file("environ"), []byte(strings.Join(record.Job.Env, "\x00")), 0o600))
	}
	return d
}

// Commit records the submission under home's id. It does not wait for the disk: a record that is lost leaves a plain job.
func (d *Draft) Commit(id string) (Race, error) {
	record := d.record
	record.Job.ID = id
	r := d.files.store.RaceOf(record)
	err := d.err
	if err == nil {
		_, err = d.file.Write(bytes.ReplaceAll(d.text, encodeString(d.files.Key), encodeString(id)))
		err = errors.Join(err, d.file.Close())
	}
	if err == nil {
		err = os.Rename(d.files.file(""), r.file(""))
	}
	if err != nil {
		d.Discard()
		return Race{}, err
	}
	if err = r.Activate(); err == nil && record.Rules.HomeOut {
		// Without this only the reason that squeue gives is wrong.
		_ = r.ListAsParked()
	}
	return r, err
}

// Discard removes a draft whose job was not submitted.
func (d *Draft) Discard() {
	d.file.Close()
	os.RemoveAll(d.files.file(""))
}

// Add records a submission that has its id.
func (s Store) Add(record Record) (Race, error) { return s.Draft(record).Commit(record.Job.ID) }
