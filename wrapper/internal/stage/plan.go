package stage

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
)

// A Plan is an Entry whose job has been read, and whose folders have been chosen.
type Plan struct {
	Entry
	Place placement.Placement
	// Footprint and found are nil for home's own job, which is not read.
	Footprint *footprint.Footprint
	found     *needs.Requirements
	questions *questions
	versions  versions
	// bundles are the user's software that the job needs, and isCarried says that they are there.
	bundles   []*software.Bundle
	isCarried bool
	// HasNoLimits says that the user has asked for the job's files to be sent, whatever their size.
	HasNoLimits bool
	// obstacles are those of the footprint, and doubts those that the reading of the job has met with.
	obstacles, doubts []error
}

// Plan reads the job, and works out where its files go. It changes nothing on the cluster.
func (e Entry) Plan(ctx context.Context) (p Plan, err error) {
	// A cluster that has no backend is not to be contacted.
	if _, _, err := e.Backend(ctx); err != nil {
		return Plan{}, err
	}
	p = Plan{Entry: e}
	if e.asHome {
		return p, p.placeMapped(ctx)
	}
	if err := p.begin(ctx); err != nil {
		return p, err
	}
	scan := needs.Scan{
		Job:       p.wholeJob(),
		Cluster:   p.config,
		HomeLogin: p.homeLogin,
		PeerEnv:   slices.Concat(p.questions.login, p.Footprint.Own().Variables(p.job.Env, p.config)),
		Preloaded: p.setup(),
		Travels:   p.Footprint.Travels,
	}
	p.found = new(scan.Find())
	if err := p.pinModules(ctx, scan); err != nil {
		return p, err
	}
	if p.record.IsDistant {
		if err := p.compareWithHome(ctx); err != nil {
			return p, err
		}
	}
	p.found.Spelling = append(p.found.Spelling, engine.Recognise(p.job).Spelling...)
	p.Footprint.Add(*p.found)
	p.Footprint.AddLearnt(p.all.learnt(p.Footprint.Project))
	if !p.record.IsDistant && p.SSH != "" {
		if err := p.chooseSoftware(ctx); err != nil {
			return p, err
		}
	}
	if err := p.layOutTree(); err != nil {
		return p, err
	}
	if p.bundles != nil && p.meetsOtherSoftware() {
		p.Footprint.Apart = fmt.Sprint(software.Prefixes(p.bundles))
		if err := p.layOutTree(); err != nil {
			return p, err
		}
	}
	if !p.job.Sandboxed() && p.addRepositories(ctx) {
		err = p.layOutTree()
	}
	return p, err
}

// begin makes the footprint of a job that has not been read.
func (p *Plan) begin(ctx context.Context) (err error) {
	q := &questions{Entry: p.Entry, ctx: ctx}
	if q.spool, err = p.Expand(ctx, p.Spool); err != nil {
		return err
	}
	own, err := p.prefixes(ctx, p.config)
	if err != nil {
		return err
	}
	if q.login, err = p.peerLogin(ctx); err != nil {
		return err
	}
	if p.record.IsDistant {
		if err := p.adoptHomeLogin(ctx); err != nil {
			return err
		}
	}
	j, fed := p.job, p.record.Federation
	profile := engine.Recognise(j)
	j.Inputs = slices.Concat(j.Inputs, profile.Inputs)
	if bytes.Contains(j.Script, []byte("SUBMIT_DIR")) && j.SubmitDir != j.Dir {
		profile.Folders = append(profile.Folders, j.SubmitDir)
	}
	p.questions, p.Footprint = q, footprint.New(footprint.Setting{
		Job: j, Env: environ.Parse(p.wholeEnv), Code: p.code(), Cluster: p.config, Peer: q,
		Login: environ.Parse(p.homeLogin), PeerLogin: environ.Parse(q.login), Paths: own,
		UserHome: p.all.mirrors.UserHome, State: p.all.store.Dir, Spool: q.spool,
		Listed: p.expandAll(fed.Send), Assumed: p.expandAll(p.config.Assume), Wanted: p.wanted(),
		Fetched: slices.Concat(p.expandAll(fed.Fetch), p.record.Fetch), Workplaces: profile.Folders,
		Among: profile.Among, Omits: p.all.mirrors.Omits, MayWrite: footprint.MayWrite,
	})
	return q.failure
}

// layOutTree makes the placement follow the footprint.
func (p *Plan) layOutTree() error {
	p.Place, p.obstacles = p.Footprint.Place()
	for i, obstacle := range p.obstacles {
		p.obstacles[i] = backend.Refused(obstacle)
	}
	if tree := p.Place.Tree; tree != nil {
		tree.Links = slices.DeleteFunc(tree.Links, p.leadsNowhere)
	}
	if p.found != nil {
		p.noteNeeds()
		p.noteSoftware()
	}
	return p.questions.failure
}

// leadsNowhere reports whether a link only offers the job an environment of the cluster's own, and there is none.
// Such a link would keep its name from another job in the tree, which brings home's. One that a hook may build,
// or that is assumed, may yet appear.
func (p *Plan) leadsNowhere(link placement.Link) bool {
	isAssumed := func(e footprint.Entry) bool { return e.IsWaived() && holds(link.To, e.There) }
	return link.Yields && !p.Prepares() && !placement.IsInTree(link.To) &&
		!slices.ContainsFunc(p.Footprint.Named(), isAssumed) && (p.leadsIntoTree(link.To) || !p.questions.Has(link.To))
}

func (p *Plan) placeMapped(ctx context.Context) (err error) {
	j := p.job
	j.Inputs, j.Outputs = slices.Concat(j.Inputs, p.record.Send), slices.Concat(j.Outputs, p.record.Fetch)
	if p.Place, err = p.Cluster.Place(ctx, p.record.Federation, j, p.record.SubmittedAt); err == nil {
		p.noteNeeds()
	}
	return err
}

func (p Plan) copiesAny() bool {
	return slices.ContainsFunc(p.Place.Folders, func(folder placement.Folder) bool { return !folder.Shared })
}

// noteNeeds notes what the job reads, and what a node must have besides the working folder and the declared files.
func (p *Plan) noteNeeds() {
	p.Place.Reads, p.Place.Modules = slices.Clone(p.job.Inputs), p.versions.pinned
	if p.copiesAny() {
		p.Place.Uses = slices.Clone(p.code().Uses())
	}
	if p.Footprint == nil {
		return
	}
	for _, e := range p.Footprint.Named() {
		isCopied := e.Treatment == footprint.Mirrored || e.Treatment == footprint.Made
		isInDir := holds(p.Footprint.Dir, e.Path)
		if isCopied && !isInDir && !e.Need.Output {
			p.Place.Uses = append(p.Place.Uses, shell.EscapeGlob(e.Path))
		}
		switch {
		case isCopied && isInDir && !e.Need.Output && !isFolder(e.Path):
			p.Place.Reads = append(p.Place.Reads, e.Path)
		case isInDir && (isCopied || e.Treatment == footprint.Shared):
		case e.Need.Optional || e.Treatment == footprint.Missed || p.assumed(e.Path) || p.assumesAll():
		case p.job.Sandboxed() && holds(e.Path, p.Footprint.Dir):
		case isCopied:
			there, _ := p.Place.Map(e.Nearest())
			p.Place.RequiredPaths = append(p.Place.RequiredPaths, there)
		default:
			p.Place.RequiredPaths = append(p.Place.RequiredPaths, e.NearestThere())
		}
	}
	if there, _ := p.Place.Map(p.Footprint.Project); p.Footprint.Project != p.Footprint.Dir && !p.assumesAll() {
		p.Place.RequiredPaths = append(p.Place.RequiredPaths, there)
	}
	p.Place.RequiredPaths = slices.Compact(slices.Sorted(slices.Values(p.Place.RequiredPaths)))
}

// prefixes returns the mapping of the user's home folder, and those under the cluster's `paths`.
func (c *Cluster) prefixes(ctx context.Context, config federation.Cluster) (prefixes []placement.Prefix, err error) {
	paths := map[string]string{c.expandTilde("~"): "~"}
	for home, there := range config.Paths {
		paths[c.expandTilde(home)] = there
	}
	for _, home := range slices.Sorted(maps.Keys(paths)) {
		there, err := c.Expand(ctx, paths[home])
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, placement.Prefix{Home: home, There: there})
		// A scheduler reports the working folder with its links resolved.
		if physical, err := filepath.EvalSymlinks(home); err == nil && paths[physical] == "" {
			prefixes = append(prefixes, placement.Prefix{Home: physical, There: there})
		}
	}
	return prefixes, nil
}

// isShared may give the answer that a job submitted just before got.
func (c *Cluster) isShared(ctx context.Context, name placement.Prefix, submitted time.Time) (bool, error) {
	answer, err := c.checks.recall(ctx, fmt.Sprintf("shared %q", name), submitted, func() (string, error) {
		shared, err := mirror.IsShared(c.all.ctx, c.Site, name)
		return strconv.FormatBool(shared), err
	})
	return answer == "true", err
}
