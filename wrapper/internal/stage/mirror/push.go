package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"jobrace/wrapper/internal/stage/placement"
)

// largestPushed bounds a file that is pushed.
const largestPushed = 16 << 20

// Push gives the jobs that run in the peer's folder home's version of one small file, and the folders above it.
// If home has deleted a file that the peer had from it, it is deleted there. A job's own change is never overwritten.
func (s *Set) Push(ctx context.Context, peer Peer, folder placement.Folder, run Run, name string) error {
	m := s.mirror(peer, folder.Prefix)
	if err := acquire(ctx, m.sending); err != nil {
		return err
	}
	defer m.sending.Release(1)
	e := s.beginMoved(peer, folder, run)
	if name == "." {
		name = e.only
	}
	if err := e.checkPushed(name); err != nil {
		return err
	}
	return errors.Join(e.send(ctx, func() (*Delta, error) { return e.comparePushed(ctx, name) }), e.save(), e.unsent())
}

// unsent turns a send's remarks into an error.
func (e *exchange) unsent() error {
	if e.remarks == nil {
		return nil
	}
	return errors.New(e.remarks[0])
}

func (e *exchange) checkPushed(name string) error {
	full := filepath.Join(e.Home, name)
	ours := localStamp(full)
	switch {
	case ours.exists() && ours.Kind != kindFile:
		return fmt.Errorf("%s is not a plain file", full)
	case ours.Size > largestPushed:
		return fmt.Errorf("%s is larger than %d MiB", full, largestPushed>>20)
	case !e.liesInFolders(name):
		return fmt.Errorf("%s lies behind a link", full)
	case e.rules.isCredential(name, ours):
		return fmt.Errorf("%s %s", full, Credential)
	case e.activeRuns().streams[name]:
		return fmt.Errorf("%s is a job's output", full)
	}
	// The user has named it, which counts for more than an ignore file.
	rules := e.rules
	rules.takesIgnored = true
	for above := name; above != "."; above = filepath.Dir(above) {
		if why := rules.omits(above, above != name, rules.isEnvironmentAtHome); why != "" {
			return fmt.Errorf("%s %s", filepath.Join(e.Home, above), why)
		}
	}
	return nil
}

func (e *exchange) comparePushed(ctx context.Context, name string) (*Delta, error) {
	var names []string
	delta, full := &Delta{home: listing{}}, filepath.Join(e.Home, name)
	for above := name; above != "."; above = filepath.Dir(above) {
		names, delta.home[above] = append(names, above), localEntry(filepath.Join(e.Home, above))
	}
	slices.Reverse(names)
	var err error
	if delta.there, err = e.stat(ctx, append([]string{"."}, names...)); err != nil {
		return nil, err
	}
	if !delta.there["."].exists() {
		return nil, fmt.Errorf("%s is gone there", e.There)
	}
	if e.scope == nil {
		if err := e.guard(ctx, delta); err != nil {
			return nil, err
		}
	}
	for _, above := range names {
		switch theirs := delta.there[above]; {
		case theirs.leadsOut || above != name && theirs.exists() && theirs.Kind != kindFolder:
			return nil, fmt.Errorf("%s is not a copy of home's there", filepath.Join(e.Home, above))
		case !theirs.exists():
			delta.Copy = append(delta.Copy, above)
		}
	}
	ours, theirs := delta.home[name], delta.there[name]
	var sameAtHome, sameThere, isKnown bool
	e.locked(func() {
		sameAtHome, sameThere = e.unchanged(name, ours.stamp, theirs.stamp)
		isKnown = e.latest(name) != record{}
	})
	switch {
	case !ours.exists() && (!isKnown || theirs.Kind == kindFolder):
		return nil, fmt.Errorf("%s: %w", full, os.ErrNotExist)
	case !ours.exists() && !theirs.exists():
		delta.Copy = nil
	case !theirs.exists() || sameAtHome && sameThere:
	case !ours.exists() && sameThere:
		delta.Delete = []string{name}
	default:
		return delta, e.pushOver(ctx, delta, name, sameThere)
	}
	return delta, nil
}

// pushOver adds to the peer's file in place if it can, since the job may have it open.
func (e *exchange) pushOver(ctx context.Context, delta *Delta, name string, sameThere bool) error {
	jobs := e.activeRuns()
	if rest, err := e.sendAppends(ctx, delta, []string{name}, jobs); err != nil || len(rest) == 0 {
		return err
	}
	if sameThere && delta.there[name].Kind == kindFile {
		delta.Copy = []string{name}
		return nil
	}
	if err := e.settleByContent(ctx, []string{name}, delta); err != nil || delta.Differing == nil {
		return err
	}
	return fmt.Errorf("%s has been changed there, and is not overwritten; `jobrace pull` brings that version",
		filepath.Join(e.Home, name))
}
