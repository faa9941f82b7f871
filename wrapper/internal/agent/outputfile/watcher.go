package outputfile

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/atomicfile"
)

const (
	urgentPause = 100 * time.Millisecond
	// A file that is not urgent is looked for in one round of idleRounds.
	idleRounds = 10
	// lookCost lengthens the pause after a round that had to look at many files.
	lookCost = 2 * time.Millisecond
	// A folder's time may be coarse, so a name that was missing is looked for once more after settling.
	settling = 2 * time.Second
)

// A Watcher notices when jobs' files are written. It polls, because network filesystems give no notice of what another
// node writes. A file that does not exist yet costs nothing while its folder stays the same.
type Watcher struct {
	mu      sync.Mutex
	folders map[string]*folder
	running bool
}

type folder struct {
	watches map[*watch]bool
	// urgent counts the urgent ones. empty says that all have been found missing, for good, in the present version.
	urgent int
	empty  bool
	// changedAt is when the present version was first seen.
	version   version
	changedAt time.Time
}

type watch struct {
	output job.Pattern
	id     string
	// name is the file's, unless that depends on the node. If its folder does too, no folder stands for it.
	name            string
	urgent, roaming bool
	tell            func(written time.Time) bool

	told version
	// missingAt is when it was last found missing.
	missingAt time.Time
}

type version struct{ written, size int64 }

func versionOf(info fs.FileInfo) version {
	if info == nil {
		return version{}
	}
	return version{info.ModTime().UnixNano(), info.Size()}
}

// Watch calls tell for each version of a job's file, until stop is called, once. If tell returns false it is told
// again. All calls come from one goroutine.
func (w *Watcher) Watch(output job.Pattern, id string, urgent bool, tell func(written time.Time) bool) (stop func()) {
	// No name holds a NUL.
	name := output.Expand(id, "\x00")
	dir := filepath.Dir(name)
	own := &watch{output: output, id: id, urgent: urgent, roaming: strings.Contains(dir, "\x00"), tell: tell}
	if !strings.Contains(name, "\x00") {
		own.name = name
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders == nil {
		w.folders = map[string]*folder{}
	}
	if w.folders[dir] == nil {
		w.folders[dir] = &folder{watches: map[*watch]bool{}}
	}
	f := w.folders[dir]
	f.watches[own], f.empty = true, false
	if urgent {
		f.urgent++
	}
	if !w.running {
		w.running = true
		go w.run()
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if urgent {
			f.urgent--
		}
		delete(f.watches, own)
		if len(f.watches) == 0 {
			delete(w.folders, dir)
		}
	}
}

func (w *Watcher) run() {
	for round := 0; ; round++ {
		w.mu.Lock()
		folders := maps.Clone(w.folders)
		w.running = len(folders) > 0
		w.mu.Unlock()
		if len(folders) == 0 {
			return
		}
		looks := 0
		for dir, f := range folders {
			looks += w.look(dir, f, round%idleRounds == 0)
		}
		time.Sleep(max(urgentPause, time.Duration(looks)*lookCost))
	}
}

// look returns how many questions it has put to the filesystem.
func (w *Watcher) look(dir string, f *folder, all bool) (looks int) {
	w.mu.Lock()
	wanted := all || f.urgent > 0
	w.mu.Unlock()
	if !wanted {
		return 0
	}
	now := time.Now()
	due := w.due(f, versionOf(atomicfile.Revalidate(dir)), all, now)
	// Many jobs may share one file.
	slices.SortFunc(due, func(a, b *watch) int { return strings.Compare(a.name, b.name) })
	var info fs.FileInfo
	for i, own := range due {
		if own.name == "" {
			_, info = Newest(own.output, own.id)
			looks++
		} else if i == 0 || own.name != due[i-1].name {
			info, _ = os.Stat(own.name)
			looks++
		}
		own.missingAt = time.Time{}
		if info == nil {
			own.missingAt = now
		} else if versionOf(info) != own.told && own.tell(info.ModTime()) {
			own.told = versionOf(info)
		}
	}
	return looks + 1
}

// due returns the watches whose files may be there, given the folder's version.
func (w *Watcher) due(f *folder, current version, all bool, now time.Time) (due []*watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if current != f.version || f.changedAt.IsZero() {
		f.version, f.changedAt, f.empty = current, now, false
	}
	if f.empty {
		return nil
	}
	settledAt := f.changedAt.Add(settling)
	f.empty = true
	for own := range f.watches {
		if !own.roaming && !own.missingAt.Before(settledAt) {
			continue
		}
		f.empty = false
		unsettled := !own.roaming && !own.missingAt.Before(f.changedAt) && now.Before(settledAt)
		if (all || own.urgent) && !unsettled {
			due = append(due, own)
		}
	}
	return due
}
