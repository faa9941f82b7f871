package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

// This file keeps pulls from changing what the fetch at a job's end leaves at home.

// An earlyCopy notes what home had under a name before a pull first touched it, or anything below it.
// It is a stored format.
type earlyCopy struct {
	// At is the time of that pull, in seconds by the peer's clock.
	At int64 `json:"at"`
	// Changed is the change time of what home had, or zero if it had nothing.
	Changed int64  `json:"changed,omitempty"`
	Was     record `json:"was,omitzero"`
	// HandedOver says that other jobs have been given it to work with, so that home may delete it for good.
	HandedOver bool `json:"handed_over,omitempty"`
}

// earlyCopies are those of one mirror. They belong to whoever holds its turn to fetch.
type earlyCopies map[string]earlyCopy

// isNew reports whether home has a name only because of a pull.
func (c earlyCopies) isNew(name string) bool { return c.has(name) && c[name].Changed == 0 }

func (c earlyCopies) has(name string) bool {
	_, noted := c[name]
	return noted
}

func (s *Set) earlyNotes() string { return filepath.Join(s.Manifests, "pulled") }

func (f *fetch) earlyFile() string {
	return filepath.Join(f.set.earlyNotes(), filepath.Base(f.manifest.file))
}

// readEarly passes over the copies that were made for jobs which have gone.
func (f *fetch) readEarly() {
	var stored earlyCopies
	data, _ := os.ReadFile(f.earlyFile())
	_ = json.Unmarshal(data, &stored)
	f.early = earlyCopies{}
	jobs := f.activeRunsWith(f.job)
	for quoted, c := range stored {
		name, err := strconv.Unquote(quoted)
		if err == nil && filepath.IsLocal(name) && c.Was.Merge.isSound() && jobs.mayOwn(name, time.Unix(c.At, 0)) {
			f.early[name] = c
		}
	}
}

func (f *fetch) saveEarly() error {
	if len(f.early) == 0 {
		if err := os.Remove(f.earlyFile()); !isGone(err) {
			return err
		}
		return nil
	}
	stored := earlyCopies{}
	for name, c := range f.early {
		stored[strconv.Quote(name)] = c
	}
	data, err := json.Marshal(stored)
	if err := errors.Join(err, os.MkdirAll(f.set.earlyNotes(), 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(f.earlyFile(), data)
}

// noteEarly must have stored its notes before any of the names is touched.
func (f *fetch) noteEarly(names []string, handedOver bool) error {
	before := maps.Clone(f.early)
	for _, name := range names {
		for ; name != "."; name = filepath.Dir(name) {
			c, noted := f.early[name]
			if !noted {
				c.At = f.job.Ended.Unix()
				f.locked(func() { c.Was = f.manifest.records[name] })
				if ours := localEntry(filepath.Join(f.Home, name)); ours.exists() {
					c.Changed = ours.changed.UnixNano()
				}
			}
			c.HandedOver = c.HandedOver || handedOver
			f.early[name] = c
		}
	}
	if maps.Equal(before, f.early) {
		return nil
	}
	return f.saveEarly()
}

// missDeleted has the copies brought again that home has deleted since.
func (f *fetch) missDeleted() {
	for name, c := range f.early {
		if !c.HandedOver && !localStamp(filepath.Join(f.Home, name)).exists() {
			f.locked(func() {
				if f.manifest.forget(name); c.Was != (record{}) {
					f.manifest.put(name, c.Was)
				}
			})
		}
	}
}

// takeBack removes the copies of files that the job has made and then removed. They are jobrace's own doing, so no
// evidence is needed that the job has removed them. One that home has changed stays.
func (f *fetch) takeBack(ctx context.Context) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(f.early)), func(name string) bool {
		return !f.early.isNew(name)
	})
	there, err := f.stat(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(names) {
		full := filepath.Join(f.Home, name)
		ours, theirs := localStamp(full), there[name]
		if theirs.exists() && (!ours.exists() || (ours.Kind == kindFolder) == (theirs.Kind == kindFolder)) {
			continue
		}
		f.locked(func() {
			if isAsExchanged, _ := f.unchanged(name, ours, stamp{}); f.liesInFolders(name) &&
				(isAsExchanged || ours.Kind == kindFolder) {
				if ours.Kind != kindFolder {
					err = f.keep(full, false)
				}
				if err == nil {
					_ = os.Remove(full)
				}
			}
			if err == nil {
				f.manifest.forget(name)
				f.manifest.noteFetched(name)
			}
		})
		if err != nil {
			return err
		}
		delete(f.early, name)
	}
	return nil
}

// missUnmapped has the texts brought again that grew at home with the tree's paths in them.
func (f *fetch) missUnmapped() {
	for name := range f.early {
		full := filepath.Join(f.Home, name)
		if f.changes[name].Kind != kindFile || f.size(name) > largestText || !f.namesTree(full) || Text(full) == nil {
			continue
		}
		f.locked(func() {
			if r := f.manifest.records[name]; r.Merge == nil && r.Home == localStamp(full) {
				r.There.MTime--
				f.manifest.put(name, r)
			}
		})
	}
}

// reviewEarly undoes what pulls have done that a fetch would not have.
func (f *fetch) reviewEarly(ctx context.Context) error {
	if len(f.early) == 0 {
		return nil
	}
	f.clearStaging()
	f.missDeleted()
	err := f.takeBack(ctx)
	f.missUnmapped()
	f.before = f.exchangedRecords()
	return err
}

// settleEarly keeps only the notes of what a fetch of these names has left to other jobs.
func (f *fetch) settleEarly(fetched []string) error {
	others, isFetched := f.activeRuns(f.labels...), setOf(fetched)
	maps.DeleteFunc(f.early, func(name string, c earlyCopy) bool {
		isLeft := !isFetched[name] || f.changes[name].Kind == kindFile && f.isStillWritten(name)
		return !isLeft || !others.mayOwn(name, time.Unix(c.At, 0))
	})
	return f.saveEarly()
}

// withoutEarly returns the records of what both sides would have had without pulls.
func (f *fetch) withoutEarly() map[string]record {
	if len(f.early) == 0 {
		return f.before
	}
	records := maps.Clone(f.before)
	maps.DeleteFunc(records, func(name string, _ record) bool { return f.early.isNew(name) })
	return records
}

// isEarlyVersion reports whether home's file is only what a pull has brought, and so not worth keeping.
func (f *fetch) isEarlyVersion(name string, ours entry, r record) bool {
	c, noted := f.early[name]
	return noted && !c.HandedOver && c.Changed != ours.changed.UnixNano() && r.Made != c.Was.Made && r.Made != 0
}
