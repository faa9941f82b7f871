package mirror

import (
	"bytes"
	"context"
	"slices"

	"jobrace/wrapper/internal/stage/jobcode"
)

// This file tells the changes that are appends from those that are not.

func (f *mergingFile) startFrom(size int64, sum string) {
	common := share{Taken: size, Summed: size, Sum: sum}
	f.shares = [2]share{common, common}
}

// findBases gives each file that has no merge yet the start that both sides are known to have had.
func (m *merger) findBases(ctx context.Context) error {
	// A version that was on its way when an agent died may have arrived, and been appended to since.
	travelled, err := m.sums(ctx, func(f *mergingFile, _ side) int64 { return max(f.base.Sent.Size, f.base.Got.Size) })
	if err != nil {
		return err
	}
	var unrecorded []*mergingFile
	m.files = slices.DeleteFunc(m.files, func(f *mergingFile) bool {
		r, sums := f.base, travelled[f]
		switch {
		case r.Merge != nil:
		case sums[atHome] != "" && sums[atHome] == sums[onPeer]:
			f.startFrom(max(r.Sent.Size, r.Got.Size), sums[atHome])
		case r.Home.Kind == kindFile && r.There.Kind == kindFile && r.Home.Size == r.There.Size:
			f.startFrom(r.There.Size, r.Sum)
		case r.There.exists() || m.jobs.uses().Appends(f.name) < jobcode.Perhaps:
			return true
		default:
			unrecorded = append(unrecorded, f)
		}
		return false
	})
	return m.startAfresh(ctx, unrecorded)
}

// startAfresh judges the files that jobs have created since the last exchange. A header that each side has written
// because the file was missing counts as their common start.
func (m *merger) startAfresh(ctx context.Context, files []*mergingFile) error {
	const headSize = 8 << 10
	var heads [2][][]byte
	for s := range heads {
		var parts []part
		for _, f := range files {
			parts = append(parts, f.part(side(s), extent{Size: headSize}))
		}
		var err error
		if heads[s], err = m.copies[s].read(ctx, parts); err != nil {
			return err
		}
	}
	for i, f := range files {
		ours, theirs := heads[atHome][i], heads[onPeer][i]
		isText := !slices.Contains(ours, 0) && !slices.Contains(theirs, 0)
		if !isText && m.jobs.uses().Appends(f.name) != jobcode.Named || f.now[atHome].exists() && !m.knowsWhatIsNew() {
			m.files = slices.DeleteFunc(m.files, func(other *mergingFile) bool { return other == f })
		} else if header := commonHeader(ours, theirs); m.jobs.uses().Tests(f.name) {
			f.startFrom(int64(len(header)), sumOf(header))
		}
	}
	return nil
}

// knowsWhatIsNew reports whether a file without a record has been made since the last send.
func (m *merger) knowsWhatIsNew() (knows bool) {
	m.locked(func() { knows = m.isSent && len(m.manifest.records) > 0 })
	return knows
}

// commonHeader returns the first line, if both texts start with it, and neither repeats it.
func commonHeader(a, b []byte) []byte {
	header := a[:bytes.IndexByte(a, '\n')+1]
	for _, text := range [][]byte{a, b} {
		if !bytes.HasPrefix(text, header) || bytes.Contains(text, slices.Concat([]byte("\n"), header)) {
			return nil
		}
	}
	return header
}

// dropRewrites leaves the files whose change is an append.
func (m *merger) dropRewrites(ctx context.Context) error {
	starts, err := m.sums(ctx, func(f *mergingFile, s side) int64 { return f.shares[s].Summed })
	if err != nil {
		return err
	}
	wholes, err := m.sums(ctx, func(f *mergingFile, s side) int64 {
		if f.base.Merge != nil || f.now[atHome].Size != f.now[onPeer].Size || f.now[s].Size == f.shares[s].Taken {
			return -1
		}
		return f.now[s].Size
	})
	m.files = slices.DeleteFunc(m.files, func(f *mergingFile) bool {
		for s := range f.shares {
			share := &f.shares[s]
			if share.Sum == "" {
				// A large file has no digest in its record, but home may still have the same start.
				share.Sum = starts[f][atHome]
			}
			startsAlike := share.Summed == 0 || share.Sum != "" && share.Sum == starts[f][s]
			isIntact := f.now[s].Size >= share.Taken && startsAlike
			share.Rewritten = share.Rewritten || !isIntact
		}
		return !m.isAppend(f, wholes[f][atHome] != "" && wholes[f][atHome] == wholes[f][onPeer])
	})
	return err
}

func (m *merger) isAppend(f *mergingFile, sameOnBothSides bool) bool {
	target := m.from.other()
	switch {
	case f.shares[m.from].Rewritten || f.shares[onPeer].Rewritten:
		return false
	case f.shares[target].Rewritten:
		return m.jobs.uses().Appends(f.name) >= jobcode.Perhaps
	case f.mixed || f.shares[target].fresh(f.now[target].Size).Size == 0:
		return true
	case f.base.Merge != nil && f.isSpent(m.from):
		// An append that found the disk full has changed nothing but the file's time.
		return true
	}
	// Both sides have grown. Two jobs that each wrote the whole file anew can look just the same.
	appends := m.jobs.uses().Appends(f.name)
	return appends >= jobcode.Perhaps || appends == jobcode.Unknown && !sameOnBothSides && f.shares[target].Taken > 0
}

// lookAgain gives the files their latest versions. One that has been replaced since the merge began may lack what was
// appended to it, and is rewritten unless both sides still start alike.
func (m *merger) lookAgain(ctx context.Context) error {
	var names []string
	for _, f := range m.files {
		names = append(names, f.name)
	}
	now, err := m.look(ctx, names)
	if err != nil {
		return err
	}
	replaced := map[*mergingFile]side{}
	for _, f := range m.files {
		for s, was := range f.now {
			f.now[s] = now[s][f.name]
			if was.exists() && was.inode != f.now[s].inode && !f.mixed {
				replaced[f] = side(s)
			}
		}
	}
	starts, err := m.sums(ctx, func(f *mergingFile, s side) int64 {
		if _, isReplaced := replaced[f]; !isReplaced {
			return -1
		}
		return f.shares[s].Taken
	})
	for f, s := range replaced {
		f.shares[s].Rewritten = f.shares[s].Rewritten || starts[f][atHome] != starts[f][onPeer]
	}
	return err
}
