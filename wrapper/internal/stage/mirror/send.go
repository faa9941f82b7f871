package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// passes bounds how often an exchange starts over for files that change under it.
const passes = 4

// Sent is what a send has to say.
type Sent struct {
	// Remarks are what the user should know. Private are the names that stayed home as credentials.
	Remarks, Private []string
}

// Send brings the peer's folder up to date with home's as it was at the time of the call or later.
// Callers that wait together share one send.
func (s *Set) Send(ctx context.Context, peer Peer, folder placement.Folder, limits Limits) (_ Sent, err error) {
	asked, m := time.Now(), s.mirror(peer, folder.Prefix)
	// The slot comes first, so that a send that needs none never waits behind other folders.
	release, err := peer.takeSlot(ctx)
	if err != nil {
		return Sent{}, err
	}
	defer release()
	if err := acquire(ctx, m.sending); err != nil {
		return Sent{}, err
	}
	defer m.sending.Release(1)
	what := fmt.Sprint(folder.Scope, folder.Listed, peer.Prefixes, limits, len(peer.Known), peer.Known == nil)
	if last := m.lastSend; last.began.After(asked) && last.what == what {
		return last.sent, last.err
	}
	began := time.Now()
	e := s.begin(peer, folder)
	e.progress = ProgressOf(ctx)
	e.markUsed()
	var sent Sent
	err = e.send(ctx, func() (*Delta, error) {
		delta, err := e.compareBesideMerges(ctx, limits)
		if err == nil && e.scope != nil && len(delta.Theirs)+len(delta.Differing) > 0 {
			if err = e.makeWay(ctx, slices.Concat(delta.Theirs, delta.Differing)); err == nil {
				delta, err = e.compareStrictly(ctx, limits)
			}
		}
		if err == nil {
			sent.Private = delta.Private
		}
		return delta, err
	})
	sent.Remarks = e.remarks
	if err == nil {
		e.clearLeftovers(ctx)
	}
	err = errors.Join(err, e.save())
	if ctx.Err() == nil {
		m.lastSend.began, m.lastSend.what, m.lastSend.sent, m.lastSend.err = began, what, sent, err
	}
	return sent, err
}

// Preview returns what Send would do, and changes nothing.
func (s *Set) Preview(ctx context.Context, peer Peer, folder placement.Folder, limits Limits) (*Delta, error) {
	e := s.begin(peer, folder)
	e.isPreview = true
	return e.compareStrictly(ctx, limits)
}

// send carries out what plan returns, and asks it again if files have changed meanwhile.
func (e *exchange) send(ctx context.Context, plan func() (*Delta, error)) error {
	for pass := 1; ; pass++ {
		delta, err := plan()
		if err != nil {
			return err
		}
		u := upload{exchange: e, Delta: delta, sums: map[string]string{}, isLastPass: pass == passes}
		if err := u.apply(ctx); err != nil {
			return FullOnPeer(err, e.There)
		}
		if len(u.blocked)+len(u.restless) > 0 && pass < passes {
			continue
		}
		if len(u.blocked) > 0 {
			return RefusedError{
				firstOf(e.There, u.blocked) +
					" cannot be replaced there: it keeps changing, or is a folder with files that home never had",
			}
		}
		e.remark("the job used the version of %s that was changed there; `jobrace sync` settles it",
			e.There, delta.Theirs)
		e.remark("%s cannot be read, and was not copied", e.Home, delta.unreadable)
		e.remark("%s was being written, and was not copied", e.Home, u.restless)
		return nil
	}
}

// An upload carries out one Delta.
type upload struct {
	*exchange
	*Delta
	// blocked changed on the peer after the comparison, and restless at home.
	blocked, restless []string
	sums              map[string]string
	isLastPass        bool
}

func (u *upload) size(name string) int64 { return u.home[name].Size }

func (u *upload) apply(ctx context.Context) error {
	if u.there["."].exists() && len(u.Copy)+len(u.Delete)+len(u.displaced)+len(u.remoded) == 0 {
		return nil
	}
	return u.set.stir(u.mirror, func() error { return u.change(ctx) })
}

func (u *upload) change(ctx context.Context) error {
	if !u.there["."].exists() || len(u.Copy) > 0 {
		if err := u.prepareFolder(ctx); err != nil {
			return err
		}
	}
	if err := u.changeModes(ctx); err != nil {
		return err
	}
	if len(u.displaced) > 0 {
		u.blocked = u.displaced
		return u.setAside(ctx, u.displaced, asideMarker+u.peer.Name+time.Now().Format("-20060102-150405"))
	}
	if len(u.Delete) > 0 {
		if err := u.install(ctx, freshStaging(), nil, nil, u.Delete); err != nil {
			return err
		}
	}
	if u.retyped {
		u.blocked = append(u.blocked, u.Delete[len(u.Delete)-1])
		return nil
	}
	if len(u.Copy) == 0 {
		return nil
	}
	u.locked(func() {
		for _, name := range u.Copy {
			r := u.manifest.records[name]
			r.Sent = u.home[name].stamp
			u.manifest.put(name, r)
		}
	})
	if err := u.save(); err != nil {
		return err
	}
	u.progress.Expect(u.Bytes)
	small, large := u.bySize(u.Copy, func(name string) int64 {
		if u.scope != nil && slices.Contains(u.scope.Rewritten, name) {
			return 0
		}
		return u.size(name)
	})
	err := u.pace.inSlices(small, u.size, func(names []string) error {
		return u.install(ctx, freshStaging(), names, nil, nil)
	})
	for _, names := range split(large, u.size, largeBatch) {
		if err == nil && len(u.blocked) == 0 {
			err = u.sendLarge(ctx, names)
		}
	}
	return err
}

// prepareFolder makes the folder, and removes what transfers that were cut off left in it over a day ago.
func (u *upload) prepareFolder(ctx context.Context) error {
	script := fmt.Sprintf("umask 077; LC_ALL=C mkdir -p -- %s || exit\n"+
		"find %[1]s/ -maxdepth 1 -name '%s*' -mtime +0 -exec rm -rf {} + 2>/dev/null; :",
		shell.Quote(u.There), tempPrefix)
	_, err := remote.Output(ctx, u.peer.Runner, remote.Command{Script: script, Patience: transferPatience})
	return err
}
