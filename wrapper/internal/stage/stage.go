// Package stage owns what goes to a cluster and what comes back. One job on one cluster takes five steps, each in the
// file of its name:
//
//   - [Entry.Plan] reads the job, and then chooses the folders to mirror.
//   - [Plan.Check] says whether the cluster can take the job.
//   - [Plan.Send] copies the folders, and [Cluster.SendChanges] what has changed by the time that the job starts.
//   - [Cluster.Follow] brings its output home while it runs, and [Cluster.Pull] its other files.
//   - [Cluster.Fetch] brings its files home when it has ended.
package stage

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/batch"
	"jobrace/shared/federation"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/sharing"
	"jobrace/wrapper/internal/stage/software"
	"jobrace/wrapper/internal/store"
)

// A Stager moves the files of all of a process's jobs. Its methods are safe for concurrent use.
type Stager struct {
	*site.Sites
	ctx      context.Context
	store    store.Store
	log      io.Writer
	mirrors  *mirror.Set
	software *software.Set
	// clusters holds the *Cluster of each *site.Site.
	clusters sync.Map

	login loginEnvironment
	// active holds, by its race's token, the []activeRun of each job whose files are not at home.
	active     sync.Map
	neighbours sharing.Neighbours
	// turns holds a *sync.Mutex for each tree, and for each project's record of what was learnt.
	turns sync.Map
	// grown holds the latest growth of each tree.
	grown sync.Map
	// promised holds, by each placement.Link to software, when a job was last given it.
	promised sync.Map
}

// New returns a Stager that keeps its manifests in st, and backends' sockets in runtimeDir.
func New(st store.Store, runtimeDir string, log io.Writer) *Stager {
	home, _ := os.UserHomeDir()
	sites := site.New(st, runtimeDir, log)
	mirrors := &mirror.Set{
		State:     filepath.Dir(st.Dir),
		UserHome:  home,
		Manifests: filepath.Join(st.Dir, "manifests"),
		Replaced:  filepath.Join(st.Dir, "replaced"),
		Streams:   filepath.Join(st.Dir, "streams"),
	}
	return &Stager{
		Sites: sites, ctx: sites.Context(), store: st, log: log, mirrors: mirrors,
		software: &software.Set{Folder: filepath.Join(st.Dir, "software")},
	}
}

// For returns the cluster of an entry in the federation file. It does no I/O.
func (s *Stager) For(config federation.Cluster) *Cluster { return s.of(s.Sites.For(config)) }

// ForFiles is For in a command that only copies files.
func (s *Stager) ForFiles(config federation.Cluster) *Cluster { return s.of(s.Sites.ForFiles(config)) }

// Tidy removes what has outlived its use.
func (s *Stager) Tidy() { s.mirrors.Tidy(s.repositories(), s.software.Folder) }

func (s *Stager) takeTurn(name string) (release func()) {
	stored, _ := s.turns.LoadOrStore(name, &sync.Mutex{})
	stored.(*sync.Mutex).Lock()
	return stored.(*sync.Mutex).Unlock
}

// A Cluster is a site with what is known of the files there. Its methods are safe for concurrent use.
type Cluster struct {
	*site.Site
	all *Stager

	lookups *batch.Batcher[string, map[string]bool]
	outputs *batch.Batcher[string, map[string]string]
	endings *batch.Batcher[Run, map[string]bool]
	// These bound how much of each kind is done at a time, so that verdicts and cancels find a session soon.
	sending, fetching    *semaphore.Weighted
	following, finishing *semaphore.Weighted
	pulling              *semaphore.Weighted

	checks memo
	// tidied holds the day on which each spool was last tidied.
	tidied sync.Map
}

func (s *Stager) of(there *site.Site) *Cluster {
	if known, found := s.clusters.Load(there); found {
		return known.(*Cluster)
	}
	fresh := &Cluster{
		Site:      there,
		all:       s,
		sending:   semaphore.NewWeighted(2),
		fetching:  semaphore.NewWeighted(2),
		following: semaphore.NewWeighted(1),
		finishing: semaphore.NewWeighted(2),
		pulling:   semaphore.NewWeighted(1),
	}
	fresh.lookups = batch.New(s.ctx, 0, fresh.lookUp)
	fresh.endings = batch.New(s.ctx, 0, fresh.closeOutputs)
	fresh.outputs = batch.New(s.ctx, outputRest, fresh.outputVersions)
	known, _ := s.clusters.LoadOrStore(there, fresh)
	return known.(*Cluster)
}

const (
	identityFact = "id of "
	// These take the spool. makeSpool also takes a new identity, and the name of the work folder.
	readIdentity = `printf %%s "$(readlink -- %s/id)"`
	makeSpool    = `umask 077; mkdir -p -- %[1]s/attempts %[1]s/%[3]s && ` +
		`{ ln -sT %[2]s %[1]s/id || [ -L %[1]s/id ]; } && `
)

// peer names the cluster's filesystem by a link in the spool, which clusters that share it both see.
// Only with create is anything written there.
func (c *Cluster) peer(ctx context.Context, place placement.Placement, create bool) (mirror.Peer, error) {
	spool := shell.Quote(place.Spool)
	script := fmt.Sprintf(readIdentity, spool)
	if create {
		script = fmt.Sprintf(makeSpool, spool, rand.Text(), placement.WorkFolder) + script
	}
	id, err := c.Fact(ctx, identityFact+place.Spool, script)
	if err != nil {
		return mirror.Peer{}, mirror.FullOnPeer(err, place.Spool)
	}
	rsync, err := c.Fact(ctx, "rsync", "type -P rsync; echo")
	return mirror.Peer{
		Name:       c.Name,
		Runner:     c.Site,
		Identity:   id,
		Spool:      place.Spool,
		Prefixes:   place.Prefixes,
		Trees:      place.Tree.Name(),
		MustMatch:  place.Tree != nil,
		Rsync:      strings.TrimSpace(rsync),
		Open:       c.Converse,
		ActiveRuns: func() []mirror.ActiveRun { return c.runsSeenBy(id) },
	}, err
}

func (c *Cluster) expandTilde(configured string) string {
	if rest, found := strings.CutPrefix(configured, "~"); found {
		configured = c.all.mirrors.UserHome + rest
	}
	return filepath.Clean(configured)
}

// expandAll returns the paths in a list of the federation file.
func (c *Cluster) expandAll(list []string) (names []string) {
	for _, configured := range list {
		if name := c.expandTilde(configured); filepath.IsAbs(name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *Cluster) withTilde(name string) string {
	if rest, inside := placement.Inside(c.all.mirrors.UserHome, name); inside && rest != "." {
		return "~/" + rest
	}
	return name
}

// isListed reports whether one of the names is, or lies in, a path of a list in the federation file.
func (c *Cluster) isListed(list []string, names ...string) bool {
	for _, listed := range list {
		for _, name := range names {
			if holds(c.expandTilde(listed), name) {
				return true
			}
		}
	}
	return false
}

// holds reports whether name is the folder or lies in it.
func holds(folder, name string) bool {
	_, inside := placement.Inside(folder, name)
	return inside
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
