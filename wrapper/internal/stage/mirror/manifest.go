package mirror

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"sync"

	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/stage/placement"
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

	// The rest is zero where it is not known.
	// HomeChanged and ThereChanged are a file's change times, and Inode is the peer's.
	HomeChanged  int64  `json:"hc,omitempty"`
	ThereChanged int64  `json:"tc,omitempty"`
	Inode        uint64 `json:"inode,omitempty"`
	// Renewed is when an exchange last changed a file that both sides had, by home's clock. It orders the records
	// of nested mirrors where HomeChanged cannot, as after a change that went only to the peer.
	Renewed int64 `json:"at,omitempty"`
	// Sum is the digest of a small file.
	Sum string `json:"sum,omitempty"`
	// Modes are a folder's, by side.
	Modes [2]uint32 `json:"modes,omitzero"`
	// Merge is set while the two sides hold different parts, or orders, of what jobs have appended.
	Merge *merge `json:"merge,omitempty"`
	// Removed says that a job has removed it there, and that home has yet to follow.
	Removed bool `json:"removed,omitempty"`
}

// isLinkedFolder reports whether the user keeps a folder elsewhere on the peer. The change time is then the link's.
func (r record) isLinkedFolder() bool { return r.There.Kind == kindFolder && r.ThereChanged != 0 }

// largestSummed bounds the files that are read only to note their digests.
const largestSummed = 8 << 20

// exchanged returns the record of two entries that stand for each other.
func exchanged(home, there entry) record {
	r := record{Home: home.stamp, There: there.stamp, Inode: there.inode}
	switch {
	case home.Kind == kindFolder && there.Kind == kindFolder:
		r.Modes = [2]uint32{folderMode(home), folderMode(there)}
	case home.Kind == kindFile && !there.changed.IsZero():
		r.HomeChanged, r.ThereChanged = home.changed.UnixNano(), there.changed.UnixNano()
	case home.Kind == kindFile:
		r.HomeChanged = home.changed.UnixNano()
	}
	return r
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

// storedManifest is a stored format. Names are in Go's quoted form. In a large manifest's file, further objects follow
// with the files that have changed since; an empty record removes one.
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
	// onDisk is the file as last read or written, and unsaved holds what it said of the names that have changed since.
	onDisk  stamp
	unsaved map[string]record
	// mayGrow is how many more changes may be appended to the file before it is written anew.
	mayGrow int
	// fetches counts the files brought home, and fetchedAt holds each one's count.
	fetches   int
	fetchedAt map[string]int
}

func (s *Set) manifestFile(identity string, folder placement.Prefix) string {
	sum := sha256.Sum256([]byte(identity + "\x00" + folder.Home + "\x00" + folder.There))
	return filepath.Join(s.Manifests, fmt.Sprintf("%x.json", sum[:16]))
}

func readManifest(file string) (header storedManifest, records map[string]record) {
	data, _ := os.ReadFile(file)
	objects := json.NewDecoder(bytes.NewReader(data))
	if objects.Decode(&header) != nil || header.Version != manifestVersion {
		return storedManifest{}, map[string]record{}
	}
	records = make(map[string]record, len(header.Files))
	for files := header.Files; files != nil; {
		for quoted, r := range files {
			switch name, err := strconv.Unquote(quoted); {
			case r == (record{}):
				delete(records, name)
			case err == nil && filepath.IsLocal(name) && r.Merge.isSound():
				records[name] = r
			}
		}
		// An object that was cut short was never saved.
		if files = nil; objects.Decode(&files) != nil {
			break
		}
	}
	header.Files = nil
	return header, records
}

// The methods below need mu.

// reload takes in what another process has written. Where both have changed a record, that one's stands: it may tell of
// bytes that have been appended since.
func (m *manifest) reload() {
	now := localStamp(m.file)
	if m.records != nil && now == m.onDisk {
		return
	}
	_, records := readManifest(m.file)
	for name, was := range m.unsaved {
		switch r, known := m.records[name]; {
		case !reflect.DeepEqual(records[name], was):
			delete(m.unsaved, name)
		case known:
			records[name] = r
		default:
			delete(records, name)
		}
	}
	m.records, m.onDisk, m.mayGrow = records, now, 0
}

func (m *manifest) touch(name string) {
	if _, touched := m.unsaved[name]; !touched {
		m.unsaved[name] = m.records[name]
	}
}

func (m *manifest) put(name string, r record) {
	if m.records[name] != r {
		m.touch(name)
		m.records[name] = r
	}
}

func (m *manifest) forget(name string) {
	if _, known := m.records[name]; known {
		m.touch(name)
		delete(m.records, name)
	}
}

// noteFetched tells a send that runs beside a fetch that its own look at the name is out of date.
func (m *manifest) noteFetched(name string) {
	m.fetches++
	m.fetchedAt[name] = m.fetches
}

func (m *manifest) save() error {
	for len(m.unsaved) > 0 {
		if m.reload(); len(m.unsaved) <= m.mayGrow && m.appendChanges() {
			return nil
		}
		stored := m.header
		stored.Files = make(map[string]record, len(m.records))
		for name, r := range m.records {
			stored.Files[strconv.Quote(name)] = r
		}
		data, err := json.Marshal(stored)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(m.file), 0o700)); err != nil {
			return err
		}
		// A process that was stopped in the middle of this must not undo what another has done since.
		written, err := atomicfile.WriteIf(m.file, data, func() bool { return localStamp(m.file) == m.onDisk })
		if err != nil {
			return err
		}
		if written {
			m.onDisk, m.unsaved = localStamp(m.file), map[string]record{}
			m.mayGrow = (len(m.records) - alwaysRewritten) / 2
		}
	}
	return nil
}

// alwaysRewritten is the number of records up to which writing them all costs little.
const alwaysRewritten = 1000

// appendChanges reports whether it has saved the changes by adding them to the file as this process left it.
func (m *manifest) appendChanges() bool {
	files := map[string]record{}
	for name := range m.unsaved {
		files[strconv.Quote(name)] = m.records[name]
	}
	data, _ := json.Marshal(files)
	file, err := os.OpenFile(m.file, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if localStamp(m.file) != m.onDisk {
		return false
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync())
	now := localStamp(m.file)
	if err != nil || now.Size != m.onDisk.Size+int64(len(data)) {
		return false
	}
	m.onDisk, m.unsaved, m.mayGrow = now, map[string]record{}, m.mayGrow-len(files)
	return true
}

// unchanged reports which sides of a file are as they were at some exchange, of this mirror or of a neighbour.
func (e *exchange) unchanged(name string, home, there stamp) (sameAtHome, sameThere bool) {
	if r, known := e.manifest.records[name]; known {
		r = r.given(home, there)
		e.manifest.put(name, r)
		sameAtHome, sameThere = r.Home == home && home.exists(), r.There == there
		if sameAtHome && sameThere {
			return true, true
		}
	}
	for r := range e.neighbourRecords(name) {
		r = r.given(home, there)
		sameAtHome, sameThere = sameAtHome || r.Home == home && home.exists(), sameThere || r.There == there
	}
	return sameAtHome, sameThere
}

// latest returns the record of a file's last exchange, of this mirror or of a neighbour.
func (e *exchange) latest(name string) record {
	latest := e.manifest.records[name]
	for r := range e.neighbourRecords(name) {
		if cmp.Or(cmp.Compare(r.HomeChanged, latest.HomeChanged), cmp.Compare(r.Renewed, latest.Renewed)) > 0 {
			latest = r
		}
	}
	return latest
}

// adopt takes over a neighbour's record of a file that is the same on both sides, so that this mirror misses the file
// if a job removes it.
func (e *exchange) adopt(name string, ours, theirs entry) {
	if own := e.manifest.records[name]; own.Home == ours.stamp && own.There == theirs.stamp {
		return
	}
	if r := e.latest(name); r.Home == ours.stamp && r.There == theirs.stamp && r.Merge == nil {
		e.manifest.put(name, r)
	}
}

// neighbourRecords asks the mirrors of the folders above and below: people submit from both ~/a and ~/a/b.
func (e *exchange) neighbourRecords(name string) iter.Seq[record] {
	return func(yield func(record) bool) {
		whole := placement.Prefix{Home: filepath.Join(e.Home, name), There: filepath.Join(e.There, name)}
		relative := filepath.Base(whole.Home)
		for folder := whole; folder.Home != "/" && folder.There != "/"; {
			if folder != whole {
				relative, _ = placement.Inside(folder.Home, whole.Home)
			}
			if r, known := e.neighbour(folder)[relative]; known && !yield(r) {
				return
			}
			folder = placement.Prefix{Home: filepath.Dir(folder.Home), There: filepath.Dir(folder.There)}
		}
	}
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
