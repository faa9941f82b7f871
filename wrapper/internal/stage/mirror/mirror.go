// Package mirror copies a folder to a cluster and brings back what a job changed.
//
// A manifest of the last exchange tells which side has changed a file, so that an edit on either side
// is never overwritten, what a job removed is removed at home, and what jobs append is merged.
// Losing a manifest is safe: files are then compared by content.
package mirror

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/placement"
)

// A Set holds all of one user's mirrors.
type Set struct {
	// State is jobrace's state folder. It is never copied.
	State string
	// Manifests holds the manifests, Replaced the files that a fetch replaced,
	// and Streams how far appended output has come.
	Manifests, Replaced, Streams string
	// UserHome is the folder whose dot-files are never copied.
	UserHome string

	mirrors, streams, merging, sightings, abandoning, differing, credentials sync.Map

	// naming is held while a fetch makes or removes a name at home, as another folder's may be about to.
	naming sync.Mutex
}

// A Peer is the other side of a mirror.
type Peer struct {
	// Name is the cluster's.
	Name   string
	Runner remote.Runner
	// Identity is the same for clusters that share their files, which therefore share manifests and turns.
	Identity string
	Spool    string
	// Prefixes map the targets of absolute links, and the paths in texts.
	Prefixes []placement.Prefix
	// Trees is part of every path in the job's tree, and of no other. It is empty if the job has none.
	Trees string
	// MustMatch says that a file that has changed on the peer alone may not stand for home's.
	MustMatch bool
	// Known, if it is set, holds the links and environments that the job's tree provides for, by their names at home.
	Known map[string]bool
	// Rsync is the peer's rsync, and Open reaches it. Without both, large files go in pieces.
	Rsync string
	Open  remote.Opener
	// Slots, which may be nil, bounds how many folders are on their way at a time.
	Slots *semaphore.Weighted
	// ActiveRuns, which may be nil, lists the user's jobs that run on peers.
	ActiveRuns func() []ActiveRun
}

// A mirror is what the exchanges of one folder with one peer share. A send and a fetch may run side by side,
// so that a large result does not hold up another job's start.
type mirror struct {
	manifest          manifest
	sending, fetching *semaphore.Weighted
	groups            fetchGroups
	watch             watch
	// stirring counts the changes of the peer's folder that are under way.
	stirring atomic.Int32
	// lastSend belongs to whoever holds the turn to send.
	lastSend struct {
		began time.Time
		what  string
		sent  Sent
		err   error
	}
}

// acquire fails with the cause of the context's end, which says to the user what took too long.
func acquire(ctx context.Context, turn *semaphore.Weighted) error {
	if turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// takeSlot waits until another folder may be on its way.
func (p Peer) takeSlot(ctx context.Context) (release func(), err error) {
	if p.Slots == nil {
		return func() {}, nil
	}
	return func() { p.Slots.Release(1) }, acquire(ctx, p.Slots)
}

// mergingTurn is shared by all of a peer's mirrors, since nested ones have files in common.
func (s *Set) mergingTurn(identity string) *semaphore.Weighted {
	stored, _ := s.merging.LoadOrStore(identity, semaphore.NewWeighted(1))
	return stored.(*semaphore.Weighted)
}

// betweenMerges puts whole files in place, and saves their records, while no merge is under way with the peer. One that
// had looked at the old file would append lines that the new one has already.
func (e *exchange) betweenMerges(ctx context.Context, replace func() error) error {
	turn := e.set.mergingTurn(e.peer.Identity)
	if err := acquire(ctx, turn); err != nil {
		return err
	}
	defer turn.Release(1)
	return errors.Join(replace(), e.save())
}

func (s *Set) mirror(peer Peer, folder placement.Prefix) *mirror {
	file := s.manifestFile(peer.Identity, folder)
	stored, _ := s.mirrors.LoadOrStore(file, &mirror{
		sending: semaphore.NewWeighted(1), fetching: semaphore.NewWeighted(1),
		manifest: manifest{
			file: file, header: storedManifest{Version: manifestVersion, Peer: peer.Identity, Folder: folder},
			unsaved: map[string]record{}, fetchedAt: map[string]int{},
		},
	})
	return stored.(*mirror)
}
