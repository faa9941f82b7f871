// Package stage owns what goes to a cluster and what comes back. For one job on one cluster it plans, checks and sends
// the files, follows the output, and fetches the results.
package stage

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"jobrace/shared/batch"
	"jobrace/shared/federation"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/sharing"
	"jobrace/wrapper/internal/store"
)

// Sites are the clusters with what is known of the files on each.
type Stager struct {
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
func New(st store.Store, runtimeDir string, log io.Writer) *Stager {
	home, _ := os.UserHomeDir()
	sites := site.New(st, runtimeDir, log)
	return &Stager{Sites: sites, ctx: sites.Context(), store: st, log: log, mirrors: &mirror.Set{
		State: filepath.Dir(st.Dir), UserHome: home, Manifests: filepath.Join(st.Dir, "manifests"),
		Replaced: filepath.Join(st.Dir, "replaced"), Streams: filepath.Join(st.Dir, "streams"),
	}}
}

// For returns the site of a cluster. It does no I/O.
func (s *Stager) For(cluster federation.Cluster) *Cluster { return s.of(s.Sites.For(cluster)) }

// ForFiles is For in a command that only copies files.
func (s *Stager) ForFiles(cluster federation.Cluster) *Cluster {
	return s.of(s.Sites.ForFiles(cluster))
}

// Tidy removes what has outlived its use.
func (s *Stager) Tidy() { s.mirrors.Tidy() }

// A Site is one cluster and its files. Its methods are safe for concurrent use.
type Cluster struct {
	*site.Site
	all *Stager

	lookups *batch.Batcher[string, map[string]bool]
	outputs *batch.Batcher[string, map[string]string]
	// These bound how much of each kind is done at a time, so that verdicts and cancels find a session soon.
	sending, fetching, following, finishing chan struct{}

	checks memo
	// tidied holds the day on which each spool was last tidied.
	tidied sync.Map
}

func (s *Stager) of(cluster *site.Site) *Cluster {
	if known, found := s.sites.Load(cluster); found {
		return known.(*Cluster)
	}
	slots := func(n int) chan struct{} { return make(chan struct{}, n) }
	fresh := &Cluster{Site: cluster, all: s, sending: slots(2), fetching: slots(2), following: slots(1), finishing: slots(2)}
	fresh.lookups = batch.New(s.ctx, 0, fresh.lookUp)
	fresh.outputs = batch.New(s.ctx, outputRest, fresh.outputVersions)
	known, _ := s.sites.LoadOrStore(cluster, fresh)
	return known.(*Cluster)
}

const identityFact = "id of "

// peer names the cluster's filesystem by a link in the spool, which clusters that share it both see.
// Only with create is anything written there.
func (c *Cluster) peer(ctx context.Context, place placement.Placement, create bool) (mirror.Peer, error) {
	script := fmt.Sprintf(`printf %%s "$(readlink -- %s/id)"`, shell.Quote(place.Spool))
	if create {
		script = fmt.Sprintf(`umask 077; mkdir -p -- %[1]s/attempts %[1]s/%[3]s && { ln -sT %[2]s %[1]s/id || [ -L %[1]s/id ]; } && `,
			shell.Quote(place.Spool), rand.Text(), placement.WorkFolder) + script
	}
	id, err := c.Fact(ctx, identityFact+place.Spool, script)
	if err != nil {
		return mirror.Peer{}, mirror.FullOnPeer(err, place.Spool)
	}
	rsync, err := c.Fact(ctx, "rsync", "type -P rsync; echo")
	return mirror.Peer{
		Name: c.Name, Runner: c.Site, Identity: id, Spool: place.Spool, Prefixes: place.Prefixes,
		Rsync: strings.TrimSpace(rsync), Open: c.Converse, ActiveRuns: func() []mirror.ActiveRun { return c.tenantsOf(id) },
	}, err
}

func (c *Cluster) expandTilde(configured string) string {
	if rest, found := strings.CutPrefix(configured, "~"); found {
		configured = c.all.mirrors.UserHome + rest
	}
	return filepath.Clean(configured)
}

// isShared may give the answer that a job submitted just before got.
func (c *Cluster) isShared(ctx context.Context, name placement.Prefix, submitted time.Time) (bool, error) {
	answer, err := c.checks.recall(ctx, fmt.Sprintf("shared %q", name), submitted, func() (string, error) {
		shared, err := mirror.IsShared(c.all.ctx, c.Site, name)
		return strconv.FormatBool(shared), err
	})
	return answer == "true", err
}

func (c *Cluster) withTilde(name string) string {
	if rest, inside := placement.Inside(c.all.mirrors.UserHome, name); inside && rest != "." {
		return "~/" + rest
	}
	return name
}

// Sites and Site are the former names of Stager and Cluster.
type (
	Sites = Stager
	Site  = Cluster
)
