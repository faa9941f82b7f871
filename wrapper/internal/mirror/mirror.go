// Package mirror copies a folder to a cluster and brings back what a job changed.
//
// A manifest of the last exchange tells which side has changed a file, so that an edit on either side
// is never overwritten. Losing a manifest is safe: files are then compared by content.
package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/placement"
)

// A Set holds all of one user's mirrors.
type Set struct {
	// State is jobrace's state folder. It is never copied.
	State string
	// Manifests holds the manifests, Replaced the files that a fetch replaced, and Streams how far appended output has come.
	Manifests, Replaced, Streams string
	// UserHome is the folder whose dot-files are never copied.
	UserHome string

	mirrors, streams sync.Map
}

// A Peer is the other side of a mirror.
type Peer struct {
	Runner remote.Runner
	// Identity is the same for clusters that share their files, which therefore share manifests and turns.
	Identity string
	Spool    string
	// Prefixes map the targets of absolute links.
	Prefixes []placement.Prefix
	// Rsync is the peer's rsync, and Open reaches it. Without both, large files go in pieces.
	Rsync string
	Open  remote.Opener
	// Slots, which may be nil, bounds how many folders are on their way at a time.
	Slots chan struct{}
	// Tenants, which may be nil, lists the user's jobs that run on peers.
	Tenants func() []Tenant
}

// A mirror is what the exchanges of one folder with one peer share. A send and a fetch may run side by side,
// so that a large result does not hold up another job's start.
type mirror struct {
	manifest          manifest
	sending, fetching turn
	lobby             lobby
	// lastSend belongs to whoever holds the turn to send.
	lastSend struct {
		began   time.Time
		remarks []string
		err     error
	}
}

type turn chan struct{}

// A nil turn is always free.
func (t turn) take(ctx context.Context) error {
	if t == nil {
		return nil
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turn) release() {
	if t != nil {
		<-t
	}
}

func (s *Set) mirror(peer Peer, folder placement.Prefix) *mirror {
	file := s.manifestFile(peer.Identity, folder)
	stored, _ := s.mirrors.LoadOrStore(file, &mirror{
		sending: make(turn, 1), fetching: make(turn, 1),
		manifest: manifest{
			file: file, header: storedManifest{Version: manifestVersion, Peer: peer.Identity, Folder: folder},
			unsaved: map[string]bool{}, fetchedAt: map[string]int{},
		},
	})
	return stored.(*mirror)
}

// An exchange is one send or fetch. For a single file, its folders are the file's parents.
type exchange struct {
	placement.Prefix
	set   *Set
	peer  Peer
	rules rules
	// only is the name of the single file, or ".".
	only     string
	manifest *manifest
	// fetchesBefore is the manifest's count of fetches before the latest comparison began.
	fetchesBefore int
	neighbours    map[placement.Prefix]map[string]record
	pace          pace
	// progress is told of the bytes still to move, and of those that have moved.
	progress Progress
	remarks  []string
}

// A Progress follows a transfer.
type Progress interface {
	Expect(bytes int64)
	Advance(bytes int64)
}

type unwatched struct{}

func (unwatched) Expect(int64)  {}
func (unwatched) Advance(int64) {}

func (s *Set) begin(peer Peer, folder placement.Folder) *exchange {
	e := &exchange{
		Prefix: folder.Prefix, set: s, peer: peer, only: ".", manifest: &s.mirror(peer, folder.Prefix).manifest,
		neighbours: map[placement.Prefix]map[string]record{}, progress: unwatched{},
	}
	// The manifest is read while the folder is, and whoever needs it waits for the lock.
	e.manifest.mu.Lock()
	e.fetchesBefore = e.manifest.fetches
	go func() {
		defer e.manifest.mu.Unlock()
		e.manifest.reload()
	}()
	e.rules = s.rules(e.Home, folder.Listed, e.only)
	if info, err := os.Stat(folder.Home); err == nil && !info.IsDir() {
		e.narrowToFile()
	}
	return e
}

func (e *exchange) narrowToFile() {
	e.only = filepath.Base(e.Home)
	e.Prefix = placement.Prefix{Home: filepath.Dir(e.Home), There: filepath.Dir(e.There)}
	e.rules = e.set.rules(e.Home, e.rules.listed, e.only)
}

// locked runs do, which must not wait for the peer, with the manifest to itself.
func (e *exchange) locked(do func()) {
	e.manifest.mu.Lock()
	defer e.manifest.mu.Unlock()
	do()
}

func (e *exchange) save() (err error) {
	e.locked(func() { err = e.manifest.save() })
	return err
}

// remark notes something about the first of some names, under the given folder.
func (e *exchange) remark(format, folder string, names []string) {
	if len(names) > 0 {
		e.remarks = append(e.remarks, fmt.Sprintf(format, firstOf(folder, names)))
	}
}

func firstOf(folder string, names []string) string {
	if len(names) == 1 {
		return filepath.Join(folder, names[0])
	}
	return fmt.Sprintf("%s (and %d more)", filepath.Join(folder, names[0]), len(names)-1)
}
