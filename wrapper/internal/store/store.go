// Package store keeps races in plain files, which shims, commands and agents on several login nodes share.
//
//	races/ID-TOKEN/record.json   what was submitted; amended once with what home made of it
//	races/ID-TOKEN/script        with environ, what a peer needs of it, until the race is settled
//	races/ID-TOKEN/kept.json     the same without secrets, from then on, for a retry
//	races/ID-TOKEN/state.json    the agent's progress; replaced whole
//	races/ID-TOKEN/claim.N       who holds round N; a link, created once
//	races/ID-TOKEN/tasks         the results of an array's tasks that ran on peers; anchor names one of them
//	races/ID_7-TOKEN.7/          the race of one task, until it is among those results
//	races/ID-TOKEN/copying.NAME  how far a transfer with that cluster has come
//	races/ID-TOKEN/place.NAME    where the files are of a sibling that has started
//	races/ID-TOKEN/figures       what the winner used, or each task's, a line each
//	races/ID-TOKEN/after_fetch/  that the hook has begun, its output and its exit status
//	races/ID-TOKEN/call.NAME/    that a command which the job called on a peer has been taken, and its exit status
//	active/ID-TOKEN              the race needs an agent; with .cancel, the user has cancelled it
//	stayhome/ID-TOKEN            why the user wants the peers withdrawn
//	standins/ID-TOKEN            home's queue may hold a placeholder for it
//	parked/ID-TOKEN              its job may have a hold of jobrace's
//	loans/ID-TOKEN@CLUSTER       the files that its job changes there, and that a later job must wait for
//	submitting/TOKEN/            a submission is under way
//	look/CLUSTER                 the user has changed a job there, and the agent should ask
//	transfers/ID-TOKEN@NAME      a command waits for a pull or a push; races/ID-TOKEN/answer.NAME tells how it went
//	keep/TOKEN                   a link to a file; while that exists, an idle agent stays
//	disabled/CLUSTER             until when the user keeps it out of races
//	rest/CLUSTER                 its failures in a row
//	cleaning/CLUSTER             `jobrace clean` is removing something there, and a send must wait
//	logins/CLUSTER               it needs a login, unless the file named in this one exists
//	lease/N                      which agent serves them; a link, of which the highest counts
//	lease/N.NAME/                that agent's drafts, without which it can store nothing
//	reserve                      room that the agent gives back when the disk is full, so that it can say so
//	../notices/, ../unread/      what the user is to be told of each run, and has not been; all stores share them
//
// The agent writes a loan and then waits for the submissions under way; a shim notes its submission and then reads
// the loans. So one of two rivals always sees the other.
//
// Other packages keep these beside them:
//
//	manifests/*.json             each mirrored file as last exchanged, and any append under way; then later changes
//	manifests/staging/           what unfinished sends may have left on peers
//	manifests/pulled/            what home had before a pull touched it
//	replaced/CLUSTER-ID/PATH     the files that a fetch replaced or deleted
//	streams/                     how much of each output is home
//	footprints/                  what each project's jobs were found to write; may be lost
//	repositories/, software/     abridged git folders, and listings of environments; may be lost
//	../trusted/                  a digest of the file of each project that the user trusts
package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Store is the state of one user on one cluster's login nodes.
type Store struct{ Dir string }

// Base returns the folder that holds all of the user's stores.
func Base() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "jobrace"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "jobrace"), err
}

// Open returns the store for a machine of the named Slurm cluster, or of none. Clusters that share home
// folders get a store each, since an agent can reach only its own cluster's scheduler without SSH.
func Open(localCluster string) (Store, error) {
	base, err := Base()
	if localCluster == "" {
		return Store{filepath.Join(base, "local")}, err
	}
	return Store{filepath.Join(base, clusterPrefix+strings.ReplaceAll(localCluster, "/", "_"))}, err
}

const clusterPrefix = "slurm-"

func (s Store) belongsToCluster() bool { return strings.HasPrefix(filepath.Base(s.Dir), clusterPrefix) }

// OpenAccessPoint returns the store for a machine that has HTCondor and no Slurm. Such machines get one
// each, since each has a queue of its own. One that already keeps races in the store of no cluster stays with that.
func OpenAccessPoint(host string) (Store, error) {
	shared, err := Open("")
	own := Store{filepath.Join(filepath.Dir(shared.Dir), "htcondor-"+host)}
	if _, missing := os.Stat(own.Dir); missing != nil && exists(filepath.Join(shared.Dir, "races")) {
		return shared, err
	}
	return own, err
}

// written returns when a file or link was, or zero if it is missing.
func written(name string) time.Time {
	info, err := os.Lstat(name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// file returns the path of something in the store.
func (s Store) file(elements ...string) string {
	return filepath.Join(s.Dir, filepath.Join(elements...))
}

// list is names for one of the store's folders, which counts as empty if it cannot be read.
func (s Store) list(folder string) []string {
	all, _ := names(s.file(folder))
	return all
}

// Log returns the path of the agent's log.
func (s Store) Log() string { return s.file("agent.log") }

// Race returns the race with that key, whether or not it exists.
func (s Store) Race(key string) Race { return Race{Key: key, store: s} }

// Races returns all races, oldest first.
func (s Store) Races() ([]Race, error) {
	keys, err := names(s.file("races"))
	races := make([]Race, len(keys))
	for i, key := range keys {
		races[i] = s.Race(key)
	}
	slices.SortFunc(races, Race.Compare)
	return races, err
}

// Latest returns the newest race for each of home's ids.
func (s Store) Latest() (map[string]Race, error) {
	races, err := s.Races()
	latest := make(map[string]Race, len(races))
	for _, r := range races {
		latest[r.ID()] = r
	}
	return latest, err
}

const cancelSuffix = ".cancel"

// Active returns the keys of the races that need an agent, and for each whether the user has cancelled it.
func (s Store) Active() (map[string]bool, error) {
	entries, err := names(s.file("active"))
	active := make(map[string]bool, len(entries))
	for _, entry := range entries {
		key, cancelled := strings.CutSuffix(entry, cancelSuffix)
		active[key] = active[key] || cancelled
	}
	return active, err
}

// ActiveInOrder returns the races that need an agent, oldest first.
func (s Store) ActiveInOrder() (races []Race, err error) {
	active, err := s.Active()
	for key := range active {
		races = append(races, s.Race(key))
	}
	slices.SortFunc(races, Race.Compare)
	return races, err
}

// hasActive reports whether any race needs an agent. Its cost does not grow with their number.
func (s Store) hasActive() (bool, error) {
	folder, err := os.Open(s.file("active"))
	if err == nil {
		defer folder.Close()
		for first := []string{"."}; err == nil; first, err = folder.Readdirnames(1) {
			if first[0][0] != '.' {
				return true, nil
			}
		}
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, io.EOF) {
		err = nil
	}
	return false, err
}

// names lists a folder that may not exist yet, less temporary files.
func names(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	all, err := folder.Readdirnames(0)
	return slices.DeleteFunc(all, func(name string) bool { return name[0] == '.' }), err
}

func touch(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, nil, 0o600)
}
