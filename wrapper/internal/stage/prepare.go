package stage

import (
	"context"
	"crypto/sha256"
	_ "embed" // for prepare.bash
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
	"jobrace/wrapper/internal/store"
)

// This file runs a cluster's `prepare`. A job's results are whatever changes in its tree while it runs, so the hook
// never runs beside a job of that tree: it is put off while one is active, and a gate waits for it.

//go:embed prepare.bash
var prepareScript string

const (
	preparePatience = 2 * time.Hour
	// preparedFolder lies at the top of a tree, or in the spool for a job without one.
	preparedFolder = ".jobrace-prepared"
)

// A preparation is a cluster's hook for one job's folder.
type preparation struct {
	*Cluster
	config federation.Cluster
	place  placement.Placement
	// dir is the job's working folder at home.
	dir string
}

// Prepares reports whether Send runs a hook. That may provide software, so Check then leaves that to Send.
func (e Entry) Prepares() bool { return e.config.Prepare != "" && !e.asHome }

// hookInputs returns those of the hook's inputs that home has. What the hook itself makes is thus none.
func (c *Cluster) hookInputs(config federation.Cluster, dir string) (names []string) {
	for _, input := range config.PrepareInputs {
		for _, from := range slices.Compact([]string{dir, project.Root(dir, c.all.mirrors.UserHome)}) {
			matches, _ := filepath.Glob(filepath.Join(shell.EscapeGlob(from), input))
			names = append(names, matches...)
		}
	}
	return names
}

// wanted returns what is sent whatever the job names: its own `send`, and the inputs of the hook.
func (e Entry) wanted() []string {
	return slices.Concat(e.record.Send, e.hookInputs(e.config, e.job.Dir))
}

// hookInstalls reports whether the hook may add packages to an environment.
func (e Entry) hookInstalls() bool {
	words := strings.FieldsFunc(e.config.Prepare, func(c rune) bool { return !unicode.IsLetter(c) })
	has := func(word string) bool { return slices.Contains(words, word) }
	return e.Prepares() && (has("install") || has("uv") && has("sync") || has("venv") || has("conda") && has("create"))
}

// isHooks reports whether an environment is the hook's to build, and so is not carried. One that was active at
// submission is carried all the same, since its activation goes with it.
func (p Plan) isHooks(b *software.Bundle) bool {
	isActive := func(name string) bool {
		return slices.Contains(p.wholeEnv, "VIRTUAL_ENV="+name) || slices.Contains(p.wholeEnv, "CONDA_PREFIX="+name)
	}
	isInProject := func(name string) bool { return holds(p.Footprint.Project, name) }
	names := append([]string{b.Home}, b.Names...)
	return p.hookInstalls() && b.Kind.HasPackages() && !p.Footprint.IsRoot(p.Footprint.Project) &&
		slices.ContainsFunc(names, isInProject) && !slices.ContainsFunc(names, isActive)
}

// awaitTurn waits for a turn that takeTurn knows nothing of, and that another goroutine may give back.
func (s *Stager) awaitTurn(ctx context.Context, name string) (release func(), err error) {
	type key string
	stored, _ := s.turns.LoadOrStore(key(name), semaphore.NewWeighted(1))
	turn := stored.(*semaphore.Weighted)
	if turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { turn.Release(1) }, nil
}

// awaitHook returns when no hook runs in a job's tree, and keeps others from starting until release.
func (c *Cluster) awaitHook(ctx context.Context, place placement.Placement) (release func(), err error) {
	return c.all.awaitTurn(ctx, "prepare "+c.KnownFact(identityFact+place.Spool)+place.Tree.Name())
}

func (h preparation) folder() string {
	there, _ := h.place.Map(h.dir)
	return there
}

func (h preparation) command(action string) remote.Command {
	digest := func(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
	top := h.place.Spool
	var links, carried []string
	if h.place.Tree != nil {
		top, links = h.place.Tree.Top, linkWords(h.place.Tree.Links)
	}
	for _, c := range h.place.Software {
		if software.Kind(c.Kind).HasPackages() && (Entry{config: h.config}).hookInstalls() {
			carried = append(carried, c.There)
		}
	}
	hook := ""
	for _, name := range slices.Sorted(maps.Keys(h.config.Env)) {
		hook += "export " + shell.Quote(name+"="+h.config.Env[name]) + "\n"
	}
	hook += h.place.Tree.Entry() + "\nset -e\neval " + shell.Quote(h.config.Prepare)
	inputs := h.hookInputs(h.config, h.dir)
	for i, name := range inputs {
		inputs[i], _ = h.place.Map(name)
	}
	settings := fmt.Sprintf("folder=%s notes=%s name=%s action=%s hook=%s inputs=(%s)\n",
		shell.Quote(h.folder()), shell.Quote(path.Join(top, preparedFolder, digest(h.folder()))),
		digest(h.config.Prepare), action, shell.Quote(hook), shell.Join(inputs...))
	settings += fmt.Sprintf("at_home=%s mark=%s links=(%s) carried=(%s)\n", digest(fmt.Sprint(mirror.Identify(h.dir))),
		placement.LinkMark, shell.Join(links...), shell.Join(carried...))
	return remote.Command{Script: settings + prepareScript, Patience: softwarePatience}
}

// due returns "changed" if the hook has not passed with these inputs, "superseded" if another has run since, or "".
func (h preparation) due(ctx context.Context) (string, error) {
	said, err := remote.Output(ctx, h.Site, h.command("look"))
	return strings.TrimSpace(string(said)), err
}

// prepare runs the hook if it is due, and then the checks that Check has left out. place is what has been sent.
func (p *Plan) prepare(ctx context.Context, place *placement.Placement) error {
	if !p.Prepares() {
		return nil
	}
	h := preparation{p.Cluster, p.config, *place, p.job.Dir}
	if err := h.runIfDue(ctx, p.record); err != nil {
		return err
	}
	peer, err := p.peer(ctx, *place, true)
	if err == nil {
		// The tree leads only to what exists.
		err = p.growTree(ctx, peer, *place)
	}
	if err != nil {
		return err
	}
	// No answer from before the hook holds.
	p.record.SubmittedAt = time.Now()
	return p.checkPrepared(ctx, place)
}

// runIfDue leaves a hook that has begun to finish after ctx has ended, for the sake of the next job.
func (h preparation) runIfDue(ctx context.Context, record store.Record) error {
	releaseTree, err := h.awaitHook(ctx, h.place)
	if err != nil {
		return err
	}
	outcome := make(chan error, 1)
	go func() {
		defer releaseTree()
		outcome <- h.runInTurn(ctx, record)
	}()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (h preparation) runInTurn(ctx context.Context, record store.Record) error {
	command := h.command("run")
	if due, err := h.due(ctx); due == "" || err != nil {
		return err
	}
	if err := h.checks.refusal(command.Script, record.SubmittedAt); err != nil {
		return err
	}
	// One at a time spares the login node, and leaves sessions for the races.
	release, err := h.all.awaitTurn(ctx, "hooks on "+h.Name)
	if err != nil {
		return err
	}
	defer release()
	if id := h.activeJob(); id != "" {
		return fmt.Errorf("its `prepare` is due, and waits for the end of job %s, which uses the same files there", id)
	}
	command.Patience = preparePatience
	began := time.Now()
	result, err := h.Run(h.all.ctx, command)
	defer pause.For(h.all.ctx, mirror.Settling)
	first, _, _ := strings.Cut(h.config.Prepare, "\n")
	switch {
	case err != nil && time.Since(began) >= preparePatience:
		err = refusal("its `prepare` (%s) was stopped after %s", first, preparePatience)
	case err != nil || result.Status == 0:
		return err
	default:
		err = refusal("its `prepare` (%s) failed: %s", first, result.Complaint())
	}
	h.checks.refuse(command.Script, err)
	name := store.NoticeName(record.Job.ID, "prepare-"+h.Name)
	_, _ = h.all.store.AddNotices(name, []string{h.Name + " stays out: " + err.Error()})
	return err
}

// activeJob returns the id of a job for whose results the hook's files would be taken, if there is one.
func (h preparation) activeJob() string {
	isAround := func(folder placement.Folder) bool {
		return folder.Fetch && !folder.Shared && (holds(folder.There, h.folder()) || holds(h.folder(), folder.There))
	}
	for run := range h.all.activeRuns() {
		isInTree := h.place.Tree != nil && run.Place.Tree.Name() == h.place.Tree.Name()
		if h.sees(run, h.KnownFact(identityFact+h.place.Spool)) &&
			(isInTree || slices.ContainsFunc(run.Place.Folders, isAround)) {
			return run.Job.ID
		}
	}
	return ""
}

// checkPrepared looks for what a hook may have provided: in the tree, or else where the cluster would have its own.
func (p Plan) checkPrepared(ctx context.Context, place *placement.Placement) error {
	if p.found == nil || p.SSH == "" && !p.copiesAny() {
		return nil
	}
	var all Obstacles
	if !p.assumesAll() {
		for _, e := range p.Footprint.Named() {
			if e.Treatment == footprint.Left {
				all = all.With(p.checkPreparedPath(ctx, e, place))
			}
		}
		switch {
		case p.Place.Tree == nil:
			all = all.With(p.checkSoftware(ctx))
		case p.bundles == nil:
			// With bundles, checkCarried does this.
			script := p.Place.Tree.Entry() + "\n" + p.replay(p.found.Steps, p.Place) + ":"
			all = all.With(p.judge(ctx, script, p.lacksAll))
		}
	}
	return all.With(p.checkEngine(ctx)).err()
}

func (p Plan) checkPreparedPath(ctx context.Context, e footprint.Entry, place *placement.Placement) error {
	there, _ := place.Map(e.Nearest())
	if has, err := p.has(ctx, there); err != nil {
		return err
	} else if !has || !placement.IsInTree(there) {
		return p.checkPath(ctx, e)
	}
	if i := slices.Index(place.RequiredPaths, e.NearestThere()); i >= 0 {
		place.RequiredPaths = slices.Clone(place.RequiredPaths)
		place.RequiredPaths[i] = there
	}
	return nil
}

// sendPrepared is send for a job at its gate. It runs no hook, and fails if the job's is due.
func (c *Cluster) sendPrepared(ctx context.Context, record store.Record, j job.Job, place placement.Placement) error {
	if _, err := c.peer(ctx, place, true); err != nil {
		return err
	}
	release, err := c.awaitHook(ctx, place)
	if err != nil {
		return errors.New("a `prepare` for another job still runs there")
	}
	// No other can start, since this job counts as active.
	release()
	config, _ := record.Federation.Cluster(c.Name)
	_, err = c.send(ctx, record.Federation, place, limitsOf(record.Federation), nil, nil)
	if err != nil || config.Prepare == "" {
		return err
	}
	due, err := preparation{c, config, place, j.Dir}.due(ctx)
	if due == "changed" {
		return errors.New("the inputs of its `prepare` changed while the job waited")
	}
	return err
}
