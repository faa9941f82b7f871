package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"time"
)

// A merger passes on what has been appended to some files, in one direction.
type merger struct {
	*exchange
	from   side
	copies [2]copies
	jobs   activeRuns
	files  []*mergingFile
}

// passOnAppends returns the names that it has dealt with. The others have changed in some other way.
// downloaded, which may be nil, holds whole copies of the peer's files, so that they need not be read there.
func (e *exchange) passOnAppends(
	ctx context.Context, from side, names []string, jobs activeRuns, downloaded *downloads,
) (map[string]bool, error) {
	if len(names) == 0 {
		return nil, nil
	}
	turn := e.set.mergingTurn(e.peer.Identity)
	if err := acquire(ctx, turn); err != nil {
		return nil, err
	}
	defer turn.Release(1)
	m := merger{exchange: e, from: from, jobs: jobs, copies: [2]copies{homeCopies{e.Home}, peerCopies{e}}}
	if downloaded != nil {
		m.copies[onPeer] = downloaded
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return m.open(ctx, names) },
		m.recover, m.findBases, m.dropRewrites, m.pour, m.lookAgain, m.settle,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	merged := map[string]bool{}
	for _, f := range m.files {
		merged[f.name] = true
	}
	return merged, nil
}

func (m *merger) look(ctx context.Context, names []string) (now [2]listing, err error) {
	for s := range now {
		if now[s], err = m.copies[s].stat(ctx, names); err != nil {
			break
		}
	}
	return now, err
}

func (m *merger) open(ctx context.Context, names []string) error {
	now, err := m.look(ctx, names)
	if err != nil {
		return err
	}
	m.locked(func() {
		m.manifest.reload()
		clear(m.neighbours)
		for _, name := range names {
			f := &mergingFile{
				name: name, stored: m.manifest.records[name], now: [2]entry{now[atHome][name], now[onPeer][name]},
			}
			f.base = m.withJourney(name, m.latest(name)).given(f.now[atHome].stamp, f.now[onPeer].stamp)
			if state := f.base.Merge; state != nil {
				f.shares, f.mixed = [2]share{state.Home, state.There}, state.Mixed
			}
			target := f.now[m.from.other()]
			isWritable := target.Kind == kindFile && target.mode&0o200 != 0 || !target.exists() && m.from == onPeer
			if f.now[m.from].Kind == kindFile && f.now[onPeer].Kind == kindFile && isWritable && !m.isDatabase(name) {
				f.unfinished = m.from == onPeer && m.jobs.anyRuns()
				m.files = append(m.files, f)
			}
		}
	})
	return nil
}

// withJourney adds to a record a longer version that any mirror has begun to copy. If that has arrived unrecorded, its
// lines are not new on either side.
func (m *merger) withJourney(name string, base record) record {
	for _, r := range slices.AppendSeq([]record{m.manifest.records[name]}, m.neighbourRecords(name)) {
		if base.Merge == nil && max(r.Sent.Size, r.Got.Size) > max(base.Sent.Size, base.Got.Size, base.There.Size) {
			base.Sent, base.Got = r.Sent, r.Got
		}
	}
	return base
}

// recover finds out whether the bytes arrived that an earlier try was about to append.
func (m *merger) recover(ctx context.Context) error {
	// Jobs may have appended this much between the note and the bytes.
	const overtaken = 8 << 20
	for _, f := range m.files {
		for target, s := range f.shares {
			if s.Coming.Size == 0 {
				continue
			}
			from := side(target).other()
			coming := extent{At: f.shares[from].Taken, Size: s.Coming.Size}
			sent, err := readOne(ctx, m.copies[from], f.part(from, coming))
			if err != nil {
				return err
			}
			searched := extent{At: s.Coming.At, Size: s.Coming.Size + overtaken}
			found, err := readOne(ctx, m.copies[target], f.part(side(target), searched))
			if err != nil {
				return err
			}
			var arrived extent
			if i := bytes.Index(found, sent); i >= 0 {
				arrived = extent{At: s.Coming.At + int64(i), Size: int64(len(sent))}
			} else if bytes.HasPrefix(sent, found) {
				arrived = extent{At: s.Coming.At, Size: int64(len(found))}
			}
			f.landed(from, arrived)
			if err := m.store(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// sums returns, for each file and side, the digest of as many bytes as length says. It is empty for a negative length,
// and for a file that is shorter.
func (m *merger) sums(ctx context.Context, length func(*mergingFile, side) int64) (map[*mergingFile][2]string, error) {
	sums := map[*mergingFile][2]string{}
	for _, s := range []side{atHome, onPeer} {
		var files []*mergingFile
		var parts []part
		for _, f := range m.files {
			if size := length(f, s); size > 0 && size <= f.now[s].Size {
				files, parts = append(files, f), append(parts, part{f.name, extent{Size: size}})
			}
		}
		digests, err := m.copies[s].sums(ctx, parts)
		if err != nil {
			return nil, err
		}
		for i, f := range files {
			both := sums[f]
			both[s] = digests[i]
			sums[f] = both
		}
	}
	return sums, nil
}

// pour appends a round of pieces at a time, until the source has nothing more.
func (m *merger) pour(ctx context.Context) error {
	target := m.from.other()
	for waiting := m.files; len(waiting) > 0; {
		round, parts := m.nextRound(&waiting)
		contents, err := m.copies[m.from].read(ctx, parts)
		if err != nil {
			return err
		}
		var pieces []piece
		var moving []*mergingFile
		for i, f := range round {
			if data := m.wholeLines(f, contents[i]); len(data) > 0 {
				f.shares[target].Coming = extent{At: f.now[target].Size, Size: int64(len(data))}
				pieces, moving = append(pieces, piece{f.name, data}), append(moving, f)
			}
		}
		if err := m.store(moving...); err != nil {
			return err
		}
		landings, err := m.copies[target].add(ctx, pieces)
		for i, at := range landings {
			moving[i].landed(m.from, at)
			if err == nil && at.Size < int64(len(pieces[i].data)) {
				err = fmt.Errorf("appending to %s: %w", moving[i].name, syscall.ENOSPC)
			}
		}
		if err := errors.Join(err, m.store(moving...)); err != nil {
			return err
		}
		waiting = slices.Concat(moving, waiting)
	}
	return nil
}

// nextRound takes files off the front of waiting until their next pieces are enough for one command.
func (m *merger) nextRound(waiting *[]*mergingFile) (round []*mergingFile, parts []part) {
	for room := int64(4 * streamPiece); room > 0 && len(*waiting) > 0; *waiting = (*waiting)[1:] {
		f := (*waiting)[0]
		next := f.shares[m.from].fresh(f.now[m.from].Size)
		next.Size = min(next.Size, streamPiece)
		if next.Size > 0 {
			round, parts, room = append(round, f), append(parts, part{f.name, next}), room-next.Size-fileCost
		}
	}
	return round, parts
}

// wholeLines holds back a last line that goes on, so that no job's line lands in the middle of it.
func (m *merger) wholeLines(f *mergingFile, data []byte) []byte {
	lines := data[:bytes.LastIndexByte(data, '\n')+1]
	isLast := f.shares[m.from].Taken+int64(len(data)) == f.now[m.from].Size
	if isLast && f.unfinished || len(data) == streamPiece && len(lines) > 0 {
		return lines
	}
	return data
}

var errOtherAgent = errors.New("another process is exchanging the same file")

// store saves the state of some files. It fails if another process has stored its own meanwhile.
func (m *merger) store(files ...*mergingFile) error {
	return m.replaceRecords(files, func(f *mergingFile) record {
		r := f.base
		r.Sent, r.Got, r.HomeChanged = stamp{}, stamp{}, max(r.HomeChanged, f.now[atHome].changed.UnixNano())
		r.Merge = &merge{Home: f.shares[atHome], There: f.shares[onPeer], Mixed: f.mixed}
		return r
	})
}

func (m *merger) replaceRecords(files []*mergingFile, next func(*mergingFile) record) (err error) {
	m.locked(func() {
		m.manifest.reload()
		isOvertaken := func(f *mergingFile) bool { return !f.stored.agreesWith(m.manifest.records[f.name]) }
		if slices.ContainsFunc(files, isOvertaken) {
			err = errOtherAgent
			return
		}
		for _, f := range files {
			f.stored = next(f)
			f.stored.Renewed = time.Now().UnixNano()
			m.manifest.put(f.name, f.stored)
			if m.from == onPeer {
				m.manifest.noteFetched(f.name)
			}
		}
		err = m.manifest.save()
	})
	return err
}

func (r record) agreesWith(other record) bool { return reflect.DeepEqual(r.Merge, other.Merge) }

// settle records which sides have nothing left to give. A file that is the same on both needs no merge any more.
func (m *merger) settle(ctx context.Context) error {
	for _, f := range m.files {
		if m.from == onPeer {
			f.now[atHome] = adoptAttributes(filepath.Join(m.Home, f.name), f)
		}
	}
	sums, err := m.sums(ctx, func(f *mergingFile, s side) int64 {
		share := f.shares[s]
		if share.Rewritten || share.Summed == share.Taken ||
			f.isLevel() && (s == onPeer || share.Taken > largestSummed) {
			return -1
		}
		return f.shares[s].Taken
	})
	if err != nil {
		return err
	}
	return m.replaceRecords(m.files, func(f *mergingFile) record {
		r := exchanged(f.now[atHome], f.now[onPeer])
		r.Made = f.base.Made
		for s, version := range []*stamp{&r.Home, &r.There} {
			if sums[f][s] != "" {
				f.shares[s].Sum, f.shares[s].Summed = sums[f][s], f.shares[s].Taken
			}
			if !f.isSpent(side(s)) {
				*version = stamp{}
			}
		}
		if home := f.shares[atHome]; !f.isLevel() {
			r.Merge = &merge{Home: home, There: f.shares[onPeer], Mixed: f.mixed}
		} else if home.Summed == home.Taken {
			r.Sum = home.Sum
		}
		return r
	})
}

// adoptAttributes gives home's file the mode and the time that the job left, and returns it as it then is.
func adoptAttributes(full string, f *mergingFile) entry {
	theirs := f.now[onPeer]
	if theirs.Kind != kindFile {
		return f.now[atHome]
	}
	if !f.base.There.exists() && f.isLevel() || f.base.There.exists() && f.base.There.Mode != theirs.Mode {
		_ = syscall.Chmod(full, theirs.Mode)
	}
	if f.isLevel() {
		_ = setModified(full, theirs.modified)
	}
	return localEntry(full)
}
