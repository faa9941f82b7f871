package mirror

import (
	"slices"
)

// A merge is the state of a file that jobs append to. Each side gets the other's new bytes in place, at its own end,
// so that whoever has the file open loses nothing. It is a stored format, and is replaced, never changed.
type merge struct {
	Home  share `json:"home"`
	There share `json:"there"`
	// Mixed says that the two sides have their lines in different orders.
	Mixed bool `json:"mixed,omitempty"`
}

// A share is one side of a merge.
type share struct {
	// Taken is how many bytes from the start the other side has too. Added are the later ones that came from there.
	Taken int64    `json:"taken,omitempty"`
	Added []extent `json:"added,omitempty"`
	// Sum is the digest of the first Summed bytes, by which an append is told from a rewrite.
	Sum    string `json:"sum,omitempty"`
	Summed int64  `json:"summed,omitempty"`
	// Rewritten says that this side has been replaced, and has nothing more to give by appending.
	Rewritten bool `json:"rewritten,omitempty"`
	// Coming is stored before the other side's next bytes are appended here, at Coming.At or later.
	// After a crash the file tells whether they arrived.
	Coming extent `json:"coming,omitzero"`
}

// isSound reports whether a merge that was read from a file, if there is one, can be acted on.
func (m *merge) isSound() bool {
	return m == nil || !slices.ContainsFunc([]share{m.Home, m.There}, func(s share) bool {
		return min(s.Taken, s.Summed, s.Coming.At, s.Coming.Size) < 0 || s.Coming.Size > streamPiece
	})
}

// fresh returns the next bytes that the other side lacks, in a file of that size.
func (s share) fresh(size int64) extent {
	if len(s.Added) > 0 {
		size = min(size, s.Added[0].At)
	}
	return extent{At: s.Taken, Size: max(size-s.Taken, 0)}
}

func (s *share) take(size int64) {
	s.Taken += size
	for len(s.Added) > 0 && s.Added[0].At <= s.Taken {
		s.Taken, s.Added = max(s.Taken, s.Added[0].end()), s.Added[1:]
	}
}

// A side indexes what a merge has two of.
type side int

const (
	atHome side = iota
	onPeer
)

func (s side) other() side { return 1 - s }

// A mergingFile is one file while its bytes are passed on.
type mergingFile struct {
	name string
	// stored is its record as the manifest has it, and base the latest that any mirror has.
	stored, base record
	shares       [2]share
	mixed        bool
	now          [2]entry
	// unfinished says that a job may be in the middle of a line.
	unfinished bool
}

// landed notes that bytes of one side are in the other's file.
func (f *mergingFile) landed(from side, at extent) {
	source, target := &f.shares[from], &f.shares[from.other()]
	target.Coming = extent{}
	if at.Size == 0 {
		return
	}
	f.mixed = f.mixed || at.At != source.Taken || at.At != target.Taken
	source.take(at.Size)
	if !target.Rewritten {
		target.Added = append(slices.Clone(target.Added), at)
		target.take(0)
	}
	f.now[from.other()].Size = max(f.now[from.other()].Size, at.end())
}

// part returns as much of an extent as that side's file has.
func (f *mergingFile) part(s side, e extent) part {
	e.Size = max(min(e.Size, f.now[s].Size-e.At), 0)
	return part{f.name, e}
}

// isSpent reports whether the other side has all that this one has.
func (f *mergingFile) isSpent(s side) bool {
	return !f.shares[s].Rewritten && f.now[s].Size == f.shares[s].Taken
}

func (f *mergingFile) isLevel() bool { return !f.mixed && f.isSpent(atHome) && f.isSpent(onPeer) }
