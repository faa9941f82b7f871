package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// These bound what a login node does to show that a copy is the same.
const (
	mostCompared = 200_000
	mostDigested = 8 << 30
	// alwaysDigested is the size of a folder up to which equal times prove nothing.
	alwaysDigested = 64 << 20
)

var errTooMany = errors.New("too many files")

// IsSame reports whether the peer's own copy of a file, a folder or its scope's parts is shown to be as home's: by
// names and sizes, and by contents or else times. Contents are read once for each version. It changes nothing there.
func (s *Set) IsSame(ctx context.Context, peer Peer, folder placement.Folder) (bool, error) {
	m := s.mirror(peer, folder.Prefix)
	if err := acquire(ctx, m.sending); err != nil {
		return false, err
	}
	defer m.sending.Release(1)
	e := s.begin(peer, folder)
	parts := []string{e.only}
	if e.scope != nil {
		parts = e.scope.Parts
	}
	// The peer goes first: mostly it has nothing, and then home need not be read.
	script := fmt.Sprintf(`cd -- %s 2>/dev/null || exit 0
xargs -0 sh -c %s find | head -c %d`,
		shell.Quote(e.There), shell.Quote(`find -H "$@" `+listingFormat+` 2>/dev/null; :`), 400*mostCompared)
	output, err := remote.Output(ctx, peer.Runner, remote.Command{
		Script: script, Stdin: strings.NewReader(nameList(parts)), Patience: slowCommand,
	})
	there := e.parseListing(strings.ReplaceAll("\x00"+string(output), "\x00././", "\x00./")[1:])
	if err != nil || len(there) == 0 {
		return false, err
	}
	home, err := e.listParts(parts, min(len(there), mostCompared))
	if err != nil || len(home) != len(there) {
		return false, nil //nolint:nilerr // what cannot be read is not shown to be the same
	}
	doubtful, mayBeSame := e.doubtful(home, there)
	err = e.compareContents(ctx, doubtful, there, func(name string, same bool) {
		if mayBeSame = mayBeSame && same; same {
			e.manifest.put(name, exchanged(home[name], there[name]))
		} else {
			s.differing.Store(e.versions(name, home, there), true)
		}
	})
	return mayBeSame && err == nil, errors.Join(err, e.save())
}

// versions names the present versions of a file on both sides.
func (e *exchange) versions(name string, home, there listing) string {
	return fmt.Sprint(e.manifest.file, name, exchanged(home[name], there[name]))
}

// listParts follows a part that is itself a link, as find -H does.
func (e *exchange) listParts(parts []string, most int) (listing, error) {
	home := listing{}
	for _, part := range parts {
		top := physical(filepath.Join(e.Home, part))
		err := filepath.WalkDir(top, func(full string, _ fs.DirEntry, err error) error {
			rest, _ := placement.Inside(top, full)
			if home[filepath.Join(part, rest)] = localEntry(full); len(home) > most {
				return errTooMany
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return home, nil
}

// doubtful returns the files whose contents must decide, unless something else has.
func (e *exchange) doubtful(home, there listing) (names []string, mayBeSame bool) {
	var all, unread int64
	for name, ours := range home {
		if theirs := there[name]; ours.Kind != theirs.Kind || ours.Size != theirs.Size || ours.Target != theirs.Target {
			return nil, false
		}
		all += ours.Size
	}
	e.manifest.mu.Lock()
	defer e.manifest.mu.Unlock()
	for name, ours := range home {
		r, now := e.manifest.records[name], exchanged(ours, there[name])
		isKnown := r.Home == now.Home && r.There == now.There &&
			r.HomeChanged == now.HomeChanged && r.ThereChanged == now.ThereChanged
		switch {
		case isKnown:
		case ours.Size == 0 || all > alwaysDigested && ours.MTime/1e9 == now.There.MTime/1e9:
			e.manifest.put(name, now)
		default:
			if _, differs := e.set.differing.Load(e.versions(name, home, there)); differs {
				return nil, false
			}
			names, unread = append(names, name), unread+ours.Size
		}
	}
	if unread > mostDigested {
		return nil, false
	}
	return names, true
}
