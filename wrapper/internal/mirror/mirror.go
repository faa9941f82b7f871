// Package mirror copies a folder to a cluster and brings back what a job changed.
//
// A manifest of the last exchange tells which side has changed a file, so that an edit on either side
// is never overwritten. Losing a manifest is safe: files are then compared by content.
package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/placement"
)

// A Set holds all of one user's mirrors.
type Set struct {
	// State is jobrace's state folder. It is never copied.
	State string
	// Manifests holds the manifests, and Replaced the files that a fetch replaced.
	Manifests, Replaced string
	// UserHome is the folder whose dot-files are never copied.
	UserHome string

	turns sync.Map
}

// A Peer is the other side of a mirror.
type Peer struct {
	Runner remote.Runner
	// Identity is the same for clusters that share their files, which therefore share manifests and turns.
	Identity string
	Spool    string
}

// A turn lets one exchange at a time work on a mirror.
type turn struct {
	held chan struct{}
	// sentAsOf is when the last successful send began.
	sentAsOf time.Time
}

func (s *Set) takeTurn(ctx context.Context, peer Peer, folder placement.Prefix) (*turn, error) {
	stored, _ := s.turns.LoadOrStore(s.manifestFile(peer, folder), &turn{held: make(chan struct{}, 1)})
	t := stored.(*turn)
	select {
	case t.held <- struct{}{}:
		return t, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (t *turn) release() { <-t.held }

// An exchange is one send or fetch. For a single file, its folders are the file's parents.
type exchange struct {
	placement.Prefix
	set   *Set
	peer  Peer
	rules rules
	// only is the name of the single file, or ".".
	only         string
	manifestFile string
	manifest     manifest
	changed      bool
	neighbours   map[string]manifest
}

func (s *Set) begin(peer Peer, folder placement.Folder) *exchange {
	e := &exchange{Prefix: folder.Prefix, set: s, peer: peer, only: ".", neighbours: map[string]manifest{}}
	e.manifestFile = s.manifestFile(peer, folder.Prefix)
	e.manifest = loadManifest(e.manifestFile)
	if info, err := os.Stat(folder.Home); err == nil && !info.IsDir() {
		e.narrowToFile()
	}
	e.rules = s.rules(e.Home, folder.Listed, e.only)
	return e
}

func (e *exchange) narrowToFile() {
	e.only = filepath.Base(e.Home)
	e.Prefix = placement.Prefix{Home: filepath.Dir(e.Home), There: filepath.Dir(e.There)}
}

// A stamp tells versions of a file apart without reading it. The zero stamp is a missing file.
type stamp struct {
	Kind  string `json:"kind,omitempty"`
	Size  int64  `json:"size,omitempty"`
	MTime int64  `json:"mtime,omitempty"`
	Mode  uint32 `json:"mode,omitempty"`
	// Target is a link's content, in Go's quoted form so that JSON keeps every byte.
	Target string `json:"target,omitempty"`
}

// Kinds, in find's letters.
const (
	kindFile   = "f"
	kindFolder = "d"
	kindLink   = "l"
	kindOther  = "?"
)

func (s stamp) exists() bool { return s.Kind != "" }

// A record is a file on both sides as last exchanged.
type record struct {
	Home  stamp `json:"home"`
	There stamp `json:"there"`
}

type manifest map[string]record

const manifestVersion = 1

// storedManifest is a stored format. Names are in Go's quoted form.
type storedManifest struct {
	Version int               `json:"version"`
	Files   map[string]record `json:"files"`
}

func (s *Set) manifestFile(peer Peer, folder placement.Prefix) string {
	sum := sha256.Sum256([]byte(peer.Identity + "\x00" + folder.Home + "\x00" + folder.There))
	return filepath.Join(s.Manifests, fmt.Sprintf("%x.json", sum[:16]))
}

func loadManifest(file string) manifest {
	var stored storedManifest
	loaded := manifest{}
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != manifestVersion {
		return loaded
	}
	for quoted, r := range stored.Files {
		if name, err := strconv.Unquote(quoted); err == nil && filepath.IsLocal(name) {
			loaded[name] = r
		}
	}
	return loaded
}

func (e *exchange) remember(name string, home, there stamp) {
	e.changed = e.changed || e.manifest[name] != record{home, there}
	e.manifest[name] = record{home, there}
}

func (e *exchange) forget(name string) {
	delete(e.manifest, name)
	e.changed = true
}

func (e *exchange) save() error {
	if !e.changed {
		return nil
	}
	stored := storedManifest{Version: manifestVersion, Files: make(map[string]record, len(e.manifest))}
	for name, r := range e.manifest {
		stored.Files[strconv.Quote(name)] = r
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(e.set.Manifests, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(e.manifestFile, data)
}

// unchanged reports which sides of a file are as they were at some exchange. If this mirror knows of
// neither, it asks the mirrors of the folders above and below: people submit from both ~/a and ~/a/b.
func (e *exchange) unchanged(name string, home, there stamp) (atHome, onPeer bool) {
	if r, known := e.manifest[name]; known && (r.Home == home || r.There == there) {
		return r.Home == home, r.There == there
	}
	whole := placement.Prefix{Home: filepath.Join(e.Home, name), There: filepath.Join(e.There, name)}
	relative := filepath.Base(whole.Home)
	for folder := whole; folder.Home != "/" && folder.There != "/"; {
		file := e.set.manifestFile(e.peer, folder)
		if _, loaded := e.neighbours[file]; !loaded && file != e.manifestFile {
			e.neighbours[file] = loadManifest(file)
		}
		if folder != whole {
			relative, _ = placement.Inside(folder.Home, whole.Home)
		}
		if r, known := e.neighbours[file][relative]; known {
			atHome, onPeer = atHome || r.Home == home, onPeer || r.There == there
		}
		folder = placement.Prefix{Home: filepath.Dir(folder.Home), There: filepath.Dir(folder.There)}
	}
	return atHome, onPeer
}
