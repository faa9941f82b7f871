package mirror

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// A Side is whose version of a file counts when both have changed it.
type Side string

// The sides. With Neither, such a file is left as it is.
const (
	Neither  Side = ""
	HomeSide Side = "home"
	PeerSide Side = "peer"
)

// Synced says what a Sync did.
type Synced struct {
	Sent, Deleted int
	// Fetched came home, SetAside were renamed on the peer with Suffix, and Differing are left to settle.
	Fetched, SetAside, Differing []string
	Suffix                       string
}

// Sync sends the folder whatever its size, and brings home the peer's edits of files that home has.
// The version that loses to prefer is kept: home's as a replaced file, the peer's beside the winner.
func (s *Set) Sync(
	ctx context.Context, peer Peer, folder placement.Folder, prefer Side, label string, progress Progress,
) (Synced, error) {
	e := s.begin(peer, folder)
	e.progress = progress
	var did Synced
	delta, err := e.compare(ctx, Limits{})
	if err != nil {
		return did, errors.Join(err, e.save())
	}
	if prefer == HomeSide {
		did.SetAside, did.Suffix = slices.Concat(delta.Differing, delta.Theirs), conflictMarker+label
		err = e.setAside(ctx, did.SetAside, did.Suffix)
	} else {
		did.Fetched, err = e.takeTheirs(ctx, delta, prefer == PeerSide, label)
	}
	if err != nil {
		return did, errors.Join(err, e.save())
	}
	e.locked(func() { e.fetchesBefore = e.manifest.fetches })
	outdated := len(did.SetAside)+len(did.Fetched) > 0
	err = e.send(ctx, func() (*Delta, error) {
		if outdated {
			if delta, err = e.compare(ctx, Limits{}); err != nil {
				return nil, err
			}
		}
		delta.Copy = slices.DeleteFunc(delta.Copy, func(name string) bool {
			return slices.ContainsFunc(delta.Differing, func(blocked string) bool {
				return strings.HasPrefix(name, blocked+"/")
			})
		})
		did.Sent += len(delta.Copy)
		did.Deleted += len(delta.Delete)
		did.Differing, outdated = delta.Differing, true
		return delta, nil
	})
	return did, errors.Join(err, e.save())
}

func (e *exchange) setAside(ctx context.Context, names []string, suffix string) error {
	if len(names) == 0 {
		return nil
	}
	script := fmt.Sprintf(`while IFS= read -r -d '' name; do mv -T --backup=numbered "$name" "$name"%s || exit; done`,
		shell.Quote(suffix))
	return e.move(ctx, script, names)
}

// move runs a script that reads names, and moves them on the peer.
func (e *exchange) move(ctx context.Context, script string, names []string) error {
	return e.set.stir(e.mirror, func() error {
		_, err := e.run(ctx, remote.Command{
			Script: script, Stdin: strings.NewReader(nameList(names)), Patience: slowCommand,
		})
		return err
	})
}

func (e *exchange) takeTheirs(ctx context.Context, delta *Delta, evenDiffering bool, label string) ([]string, error) {
	names := slices.Clone(delta.Theirs)
	for _, name := range delta.Differing {
		ours, theirs := delta.home[name], delta.there[name]
		if evenDiffering && ours.Kind != kindFolder && theirs.Kind != kindFolder {
			e.locked(func() { e.manifest.put(name, record{Home: ours.stamp}) })
			names = append(names, name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return delta.there[name].Kind == kindOther })
	f := newFetch(e)
	defer e.setRules(e.rules.listed)
	f.job, f.changes, f.rewritten = Run{Label: label, Ended: time.Now()}, delta.there, setOf(names)
	f.before = f.exchangedRecords()
	err := f.download(ctx, names)
	if err == nil && len(f.restless) > 0 {
		err = fmt.Errorf("%s is being written there; try again when it is done", filepath.Join(e.There, f.restless[0]))
	}
	return names, fullAtHome(err, e.Home)
}
