package mirror

import (
	"context"
	"path/filepath"
)

// unmask finds the changes that keep a file's size and time, as cp -p and tar can make them. Nobody can set a change
// time, so where that has moved, the contents decide. A side that has changed gets a stamp in its record that no file
// has. home and there hold the present state of the names. recent says that the peer's have all changed of late.
func (e *exchange) unmask(
	ctx context.Context, names []string, home func(name string) entry, there listing, recent bool,
) error {
	type suspect struct {
		now   record
		moved [2]bool
	}
	suspects := map[string]suspect{}
	var doubtful []string
	e.locked(func() {
		for _, name := range names {
			r := e.manifest.records[name]
			if r.There.Kind != kindFile || r.There != there[name].stamp ||
				r.Merge != nil || r.Home.Size != r.There.Size {
				continue
			}
			ours := home(name)
			if r.Home != ours.stamp {
				continue
			}
			now := r
			now.HomeChanged = ours.changed.UnixNano()
			now.ThereChanged, now.Inode = there[name].changed.UnixNano(), there[name].inode
			moved := [2]bool{
				r.HomeChanged != now.HomeChanged && r.HomeChanged != 0,
				r.ThereChanged != now.ThereChanged && (r.ThereChanged != 0 || recent),
			}
			if moved == [2]bool{} || r.Home.Size == 0 {
				e.manifest.put(name, now)
			} else {
				suspects[name], doubtful = suspect{now, moved}, append(doubtful, name)
			}
		}
	})
	return e.compareContents(ctx, doubtful, there, func(name string, same bool) {
		r, s := e.manifest.records[name], suspects[name]
		switch {
		case r.Home != s.now.Home || r.There != s.now.There || r.Merge != nil:
			return
		case same:
			r = s.now
		}
		if !same && s.moved[atHome] {
			r.Home.MTime--
		}
		if !same && s.moved[onPeer] {
			r.There.MTime--
		}
		e.manifest.put(name, r)
	})
}

// compareContents tells verdict, with the manifest's lock held, whether each file is the same on both sides.
// One that cannot be read counts as differing.
func (e *exchange) compareContents(
	ctx context.Context, names []string, there listing, verdict func(name string, same bool),
) error {
	// Reading a large copy takes long, so what has been learnt is kept if time runs out.
	for _, batch := range split(names, func(name string) int64 { return there[name].Size }, largeBatch) {
		digests, err := e.digests(ctx, batch)
		if err != nil {
			return err
		}
		for i, name := range batch {
			ours, err := localDigest(filepath.Join(e.Home, name))
			e.locked(func() { verdict(name, err == nil && ours == digests[i]) })
		}
	}
	return nil
}
