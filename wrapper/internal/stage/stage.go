// Package stage owns what goes to a cluster and what comes back. For one job on one cluster it plans, checks and sends
// the files, follows the output, and fetches the results.
package stage

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"

	"jobrace/shared/batch"
	"jobrace/shared/federation"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/sharing"
	"jobrace/wrapper/internal/store"
)

// Sites are the clusters with what is known of the files on each.
type Sites struct {
	*site.Sites
	ctx     context.Context
	store   store.Store
	log     io.Writer
	mirrors *mirror.Set
	// sites holds the Site of each *site.Site.
	sites sync.Map

	login loginEnvironment
	// tenants holds, by token, the races whose jobs run where their files must be fetched from.
	tenants    sync.Map
	neighbours sharing.Neighbours
}

// New returns Sites that keep their manifests in st, and backends' sockets in runtimeDir.
func New(st store.Store, runtimeDir string, log io.Writer) *Sites {
	home, _ := os.UserHomeDir()
	sites := site.New(st, runtimeDir, log)
	return &Sites{Sites: sites, ctx: sites.Context(), store: st, log: log, mirrors: &mirror.Set{
		State: filepath.Dir(st.Dir), UserHome: home, Manifests: filepath.Join(st.Dir, "manifests"),
		Replaced: filepath.Join(st.Dir, "replaced"), Streams: filepath.Join(st.Dir, "streams"),
	}}
}

// For returns the site of a cluster. It does no I/O.
func (s *Sites) For(cluster federation.Cluster) *Site { return s.of(s.Sites.For(cluster)) }

// ForFiles is For in a command that only copies files.
func (s *Sites) ForFiles(cluster federation.Cluster) *Site { return s.of(s.Sites.ForFiles(cluster)) }

// Tidy removes what has outlived its use.
func (s *Sites) Tidy() { s.mirrors.Tidy() }

// A Site is one cluster and its files. Its methods are safe for concurrent use.
type Site struct {
	*site.Site
	all *Sites

	lookups *batch.Batcher[string, map[string]bool]
	outputs *batch.Batcher[string, map[string]string]
	// These bound how much of each kind is done at a time, so that verdicts and cancels find a session soon.
	sending, fetching, following, finishing chan struct{}

	checks memo
	// tidied holds the day on which each spool was last tidied.
	tidied sync.Map
}

func (s *Sites) of(cluster *site.Site) *Site {
	if known, found := s.sites.Load(cluster); found {
		return known.(*Site)
	}
	slots := func(n int) chan struct{} { return make(chan struct{}, n) }
	fresh := &Site{Site: cluster, all: s, sending: slots(2), fetching: slots(2), following: slots(1), finishing: slots(2)}
	fresh.lookups = batch.New(s.ctx, 0, fresh.lookUp)
	fresh.outputs = batch.New(s.ctx, outputRest, fresh.outputVersions)
	known, _ := s.sites.LoadOrStore(cluster, fresh)
	return known.(*Site)
}
