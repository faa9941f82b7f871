package mirror

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"jobrace/wrapper/internal/stage/placement"
)

// An exchange is one send or fetch. For a single file, its folders are the file's parents.
type exchange struct {
	placement.Prefix
	set   *Set
	peer  Peer
	rules rules
	// only is the name of the single file, or ".".
	only     string
	manifest *manifest
	mirror   *mirror
	// scope is nil outside a tree. isDerived says that home makes the folder anew for each job.
	scope     *placement.Scope
	isDerived bool
	// isSent says that the folder is brought up to date there before each job.
	isSent bool
	// isPreview says that nothing may be changed there.
	isPreview bool
	// submittedFrom is the name that Home had when the job was submitted.
	submittedFrom string
	// savedAt is when an earlier exchange last changed the manifest.
	savedAt time.Time
	// overheard holds when unguarded jobs began, by their attempts.
	overheard map[string]time.Time
	// fetchesBefore is the manifest's count of fetches before the latest comparison began.
	fetchesBefore int
	neighbours    map[placement.Prefix]map[string]record
	pace          pace
	// progress is told of the bytes still to move, and of those that have moved.
	progress Progress
	remarks  []string
}

func (s *Set) begin(peer Peer, folder placement.Folder) *exchange {
	m := s.mirror(peer, folder.Prefix)
	e := &exchange{
		Prefix: folder.Prefix, set: s, peer: peer, only: ".", mirror: m, manifest: &m.manifest,
		neighbours: map[placement.Prefix]map[string]record{},
		progress:   unwatched{}, isSent: folder.Send, submittedFrom: folder.Home,
		scope: folder.Scope, isDerived: folder.Repository != "",
	}
	e.savedAt = localStamp(e.manifest.file).modified()
	// The manifest is read while the folder is, and whoever needs it waits for the lock.
	e.manifest.mu.Lock()
	e.fetchesBefore = e.manifest.fetches
	go func() {
		defer e.manifest.mu.Unlock()
		e.manifest.reload()
	}()
	e.setRules(folder.Listed)
	if info, err := os.Stat(folder.Home); err == nil && !info.IsDir() {
		e.narrowToFile()
	}
	return e
}

func (e *exchange) narrowToFile() {
	e.only = filepath.Base(e.Home)
	e.Prefix = placement.Prefix{Home: filepath.Dir(e.Home), There: filepath.Dir(e.There)}
	e.submittedFrom = e.Home
	if e.scope != nil {
		e.scope = &placement.Scope{Parts: []string{e.only}}
	}
	e.setRules(e.rules.listed)
}

func (e *exchange) setRules(listed bool) {
	e.rules = e.set.rules(e.Home, listed, e.only)
	e.rules.isResult = func(folder string) (known bool) {
		e.locked(func() { known = e.manifest.records[folder].There.exists() })
		return known
	}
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
