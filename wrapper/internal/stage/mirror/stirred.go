package mirror

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"jobrace/wrapper/internal/stage/placement"
)

// A folder's change time tells only of its last change. If that is after a job's end, it is a sign of a clean-up only
// if neither a send nor another job can have made it.

// unheardFor is how long a job, or a command whose agent has died, can be at work on a peer without news of it.
const unheardFor = 10 * time.Minute

// stirNotes holds an empty file for each mirror, dated to when it may last have changed the peer's folder.
func (s *Set) stirNotes() string { return filepath.Join(s.Manifests, "stirred") }

func (s *Set) stirNote(manifestFile string) string {
	return filepath.Join(s.stirNotes(), filepath.Base(manifestFile))
}

// stir runs a change of the peer's folder. The note comes first, since the process may die before it saves anything.
func (s *Set) stir(m *mirror, change func() error) error {
	m.stirring.Add(1)
	defer m.stirring.Add(-1)
	note, until := s.stirNote(m.manifest.file), time.Now().Add(unheardFor)
	err := cmp.Or(os.MkdirAll(s.stirNotes(), 0o700), os.WriteFile(note, nil, 0o600), setModified(note, until))
	if err != nil {
		return err
	}
	err = change()
	// A command whose answer was lost may still be at work.
	until = time.Now().Add(unheardFor)
	if err == nil {
		until = time.Now()
	}
	_ = setModified(note, until)
	return err
}

// lastStirred returns how late the mirror with that manifest may have changed the peer's folder.
func (s *Set) lastStirred(manifestFile string) time.Time {
	if m, known := s.mirrors.Load(manifestFile); known && m.(*mirror).stirring.Load() > 0 {
		return time.Now().Add(unheardFor)
	}
	return localStamp(s.stirNote(manifestFile)).modified()
}

// stirredUntil returns until when the peer's folders that hold the names may have been changed by an exchange of any
// mirror, in any process, or by a job whose start has not been heard of. It needs the manifest's lock.
func (e *exchange) stirredUntil(names []string, others activeRuns) time.Time {
	if slices.ContainsFunc(others.here, func(run ActiveRun) bool { return run.Began.IsZero() }) {
		return time.Now().Add(unheardFor)
	}
	times := []time.Time{e.savedAt, e.set.lastStirred(e.manifest.file)}
	holders, seen := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		holders[filepath.Join(e.Home, filepath.Dir(name))] = true
	}
	for _, name := range names {
		folder := placement.Prefix{Home: filepath.Join(e.Home, name), There: filepath.Join(e.There, name)}
		for folder.Home != "/" && folder.There != "/" && !seen[filepath.Dir(folder.Home)] {
			folder = placement.Prefix{Home: filepath.Dir(folder.Home), There: filepath.Dir(folder.There)}
			seen[folder.Home] = true
			file := e.set.manifestFile(e.peer.Identity, folder)
			times = append(times, e.set.lastStirred(file))
			delete(e.neighbours, folder)
			for theirs := range e.neighbour(folder) {
				if holders[folder.Home] || holders[filepath.Join(folder.Home, filepath.Dir(theirs))] {
					times = append(times, localStamp(file).modified())
					break
				}
			}
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
