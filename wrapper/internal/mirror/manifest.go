package mirror

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/placement"
)

// A record is a file on both sides as last exchanged.
type record struct {
	Home  stamp `json:"home"`
	There stamp `json:"there"`
	// Sent and Got are versions that were about to travel. They may have arrived unrecorded.
	Sent stamp `json:"sent,omitzero"`
	Got  stamp `json:"got,omitzero"`
	// Made is when a fetched file last changed on the peer, in seconds by the peer's clock.
	Made int64 `json:"made,omitempty"`
}

// given returns the record with any journey completed that the present stamps show to have ended.
func (r record) given(home, there stamp) record {
	switch {
	case r.Sent.arrivedAs(there):
		return record{Home: r.Sent, There: there}
	case r.Got.arrivedAs(home):
		return record{Home: home, There: r.Got}
	}
	return r
}

const manifestVersion = 1

// storedManifest is a stored format. Names are in Go's quoted form.
type storedManifest struct {
	Version int               `json:"version"`
	Peer    string            `json:"peer,omitempty"`
	Folder  placement.Prefix  `json:"folder,omitzero"`
	Files   map[string]record `json:"files"`
}

// A manifest is the records of one mirror, shared by its sends and fetches. Other processes may write its file too.
type manifest struct {
	file   string
	header storedManifest

	mu      sync.Mutex
	records map[string]record
	// onDisk is the file as last read or written, and unsaved the names that have changed since.
	onDisk  stamp
	unsaved map[string]bool
	// fetches counts the files brought home, and fetchedAt holds each one's count.
	fetches   int
	fetchedAt map[string]int
}

func (s *Set) manifestFile(identity string, folder placement.Prefix) string {
	sum := sha256.Sum256([]byte(identity + "\x00" + folder.Home + "\x00" + folder.There))
	return filepath.Join(s.Manifests, fmt.Sprintf("%x.json", sum[:16]))
}

func readManifest(file string) (header storedManifest, records map[string]record) {
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &header) != nil || header.Version != manifestVersion {
		return storedManifest{}, map[string]record{}
	}
	records = make(map[string]record, len(header.Files))
	for quoted, r := range header.Files {
		if name, err := strconv.Unquote(quoted); err == nil && filepath.IsLocal(name) {
			records[name] = r
		}
	}
	header.Files = nil
	return header, records
}

// The methods below need mu.

// reload takes in what another process has written.
func (m *manifest) reload() {
	now := localStamp(m.file)
	if m.records != nil && now == m.onDisk {
		return
	}
	_, records := readManifest(m.file)
	for name := range m.unsaved {
		if r, known := m.records[name]; known {
			records[name] = r
		} else {
			delete(records, name)
		}
	}
	m.records, m.onDisk = records, now
}

func (m *manifest) put(name string, r record) {
	if m.records[name] != r {
		m.records[name], m.unsaved[name] = r, true
	}
}

func (m *manifest) forget(name string) {
	delete(m.records, name)
	m.unsaved[name] = true
}

func (m *manifest) save() error {
	if len(m.unsaved) == 0 {
		return nil
	}
	m.reload()
	stored := m.header
	stored.Files = make(map[string]record, len(m.records))
	for name, r := range m.records {
		stored.Files[strconv.Quote(name)] = r
	}
	data, err := json.Marshal(stored)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(m.file), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(m.file, data)
	}
	if err == nil {
		m.onDisk, m.unsaved = localStamp(m.file), map[string]bool{}
	}
	return err
}

// unchanged reports which sides of a file are as they were at some exchange. If this mirror knows of
// neither, it asks the mirrors of the folders above and below: people submit from both ~/a and ~/a/b.
func (e *exchange) unchanged(name string, home, there stamp) (atHome, onPeer bool) {
	if r, known := e.manifest.records[name]; known {
		r = r.given(home, there)
		e.manifest.put(name, r)
		if atHome, onPeer = r.Home == home && home.exists(), r.There == there; atHome && onPeer {
			return true, true
		}
	}
	whole := placement.Prefix{Home: filepath.Join(e.Home, name), There: filepath.Join(e.There, name)}
	relative := filepath.Base(whole.Home)
	for folder := whole; folder.Home != "/" && folder.There != "/"; {
		if folder != whole {
			relative, _ = placement.Inside(folder.Home, whole.Home)
		}
		if r, known := e.neighbour(folder)[relative]; known {
			r = r.given(home, there)
			atHome, onPeer = atHome || r.Home == home && home.exists(), onPeer || r.There == there
		}
		folder = placement.Prefix{Home: filepath.Dir(folder.Home), There: filepath.Dir(folder.There)}
	}
	return atHome, onPeer
}

// neighbour returns the records of another mirror on the same peer, as of this exchange's first look.
func (e *exchange) neighbour(folder placement.Prefix) map[string]record {
	records, read := e.neighbours[folder]
	if !read {
		if file := e.set.manifestFile(e.peer.Identity, folder); file != e.manifest.file {
			_, records = readManifest(file)
		}
		e.neighbours[folder] = records
	}
	return records
}
