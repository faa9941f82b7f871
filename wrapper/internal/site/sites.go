// Package site is the agent's side of each cluster: its connection and backend, and the batching and
// pacing that make many races one good guest.
package site

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/remote/sshlink"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
)

// Sites opens clusters as they are needed, and shares connections and backends among them.
type Sites struct {
	ctx       context.Context
	stop      context.CancelFunc
	store     store.Store
	socketDir string
	log       io.Writer

	mu       sync.Mutex
	sites    map[Identity]*Site
	pools    map[string]*remote.Pool
	backends map[string]*backend.Client
}

// An Identity holds the settings that make two entries different clusters.
type Identity struct {
	Name, Scheduler, SSH, Spool string
	Slots                       int
}

// NewRuntimeDir makes a private folder with a path short enough for sockets. TMPDIR is often too long,
// or belongs to a job or a login session.
func NewRuntimeDir() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "jobrace-")
	if err != nil {
		return os.MkdirTemp("", "jobrace-")
	}
	return dir, nil
}

// New returns Sites that keep backends' sockets in runtimeDir.
func New(st store.Store, runtimeDir string, log io.Writer) *Sites {
	s := &Sites{
		store: st, socketDir: runtimeDir, log: log,
		sites: map[Identity]*Site{}, pools: map[string]*remote.Pool{}, backends: map[string]*backend.Client{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// For returns the site of a cluster. It does no I/O.
func (s *Sites) For(cluster federation.Cluster) *Site { return s.site(cluster, remote.NewPool) }

// ForFiles is For in a command that only copies files. It does without the cluster's login scripts, which can take
// seconds, unless they may set a variable in its paths.
func (s *Sites) ForFiles(cluster federation.Cluster) *Site {
	if strings.Contains(fmt.Sprint(cluster.Spool, cluster.Paths), "$") {
		return s.For(cluster)
	}
	return s.site(cluster, remote.NewPlainPool)
}

func (s *Sites) site(cluster federation.Cluster, newPool func(remote.Transport) *remote.Pool) *Site {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := Identity{cluster.Name, cluster.Scheduler, cluster.SSH, cluster.Spool, cluster.Slots}
	if s.pools[cluster.SSH] == nil {
		if cluster.SSH == "" {
			s.pools[""] = remote.NewLocalPool(NeutralEnvironment())
		} else {
			s.pools[cluster.SSH] = newPool(sshlink.New(cluster.SSH))
		}
	}
	if s.sites[id] == nil {
		runner := &accessNoter{Runner: s.pools[cluster.SSH], store: s.store, cluster: cluster.Name}
		s.sites[id] = NewSite(s, id, runner, s.pools[cluster.SSH].Open)
	}
	return s.sites[id]
}

func (s *Sites) backend(kind string) (*backend.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, backend.Later(s.ctx.Err())
	}
	if s.backends[kind] == nil {
		program, err := tree.Find(backend.ProgramPrefix + kind)
		if err != nil {
			return nil, backend.Refused(missingBackend(kind, err))
		}
		s.backends[kind] = backend.NewClient(program, s.socketDir, s.log)
	}
	return s.backends[kind], nil
}

// Prompt asks for a query of the named cluster, or of store.ThisCluster.
func (s *Sites) Prompt(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, site := range s.sites {
		if id.Name == cluster || cluster == store.ThisCluster && id.SSH == "" {
			site.Poller.Prompt()
			// A scheduler takes a moment to carry some orders out.
			time.AfterFunc(3*time.Second, site.Poller.Prompt)
		}
	}
}

// Context ends when the Sites are closed.
func (s *Sites) Context() context.Context { return s.ctx }

// Close ends the backends and the connections.
func (s *Sites) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		pool.Close()
	}
	for _, client := range s.backends {
		client.Close()
	}
}

// NeutralEnvironment is what this machine's scheduler commands need. The rest belongs to whichever
// submission happened to start the agent, and must not reach the jobs of others.
func NeutralEnvironment() []string {
	needed := []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LD_LIBRARY_PATH", "LANG", "TZ", "KRB5CCNAME"}
	for _, kind := range scheduler.Kinds {
		needed = append(needed, kind.Variables...)
	}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(needed, name)
	})
}
