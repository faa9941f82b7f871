package stage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
	"jobrace/wrapper/internal/store"
)

// This file gives a job the user's own software: the cluster's if that is the same, and else a copy of home's.

func (p Plan) softwareJob() software.Job {
	return software.Job{
		Env: environ.Parse(p.wholeEnv), Login: environ.Parse(p.homeLogin), Travelling: environ.Parse(p.job.Env),
		Names: p.code().Names, Code: sync.OnceValue(func() string { return codeOf(p.wholeJob()) }),
	}
}

// chooseSoftware finds the bundles that the job uses, and their places there.
func (p *Plan) chooseSoftware(ctx context.Context) error {
	finder, err := p.findSoftware(ctx)
	if err != nil {
		return err
	}
	var settle func(b *software.Bundle) error
	settle = func(b *software.Bundle) error {
		if slices.Contains(p.bundles, b) || p.isHooks(b) {
			return nil
		}
		p.bundles = append(p.bundles, b)
		if has, err := p.hasOwn(ctx, b); has || err != nil {
			return err
		}
		if p.config.Software == federation.SoftwareOff {
			p.doubts = append(p.doubts, refusal("its %s is not the same as the %s %s, and it has `software: off`; "+
				"make it the same there, or if that one will do, `assume: [%s]`",
				b.There, b.Kind, p.withTilde(b.Home), federation.Quote(p.withTilde(b.Home))))
			return nil
		}
		folder, err := p.softwareFolder(ctx, p.config, p.questions.spool)
		if err != nil {
			return err
		}
		// What a job installs must not reach the jobs of other projects.
		salt := ""
		if b.Kind.HasPackages() && (p.softwareJob().Installs() || p.hookInstalls()) {
			salt = p.Footprint.Project
		}
		return p.all.software.Prepare(ctx, finder, b, folder, salt, settle)
	}
	for _, b := range finder.Bundles() {
		if err := settle(b); err != nil {
			return err
		}
	}
	for _, b := range p.bundles {
		p.Footprint.Provide(b.Known(), b.There, b.IsCarried())
		if why, tool := b.Unsettled(ctx, p.softwareJob(), p.localEnv()); why != "" && !p.assumed(tool) {
			p.doubts = append(p.doubts,
				refusal("%s, or if the environment will do as it is, `assume: [%s]`", why, tool))
		}
	}
	p.doubtUnbuilt()
	return p.questions.failure
}

func (c *Cluster) softwareFolder(ctx context.Context, config federation.Cluster, spool string) (string, error) {
	if config.Software == "" {
		return path.Join(spool, "software"), nil
	}
	return c.Expand(ctx, config.Software)
}

// hasOwn reports whether the cluster's own version of a bundle will do. It sets There to that either way.
func (p *Plan) hasOwn(ctx context.Context, b *software.Bundle) (bool, error) {
	b.There = p.Footprint.OwnName(b.Names)
	switch {
	case b.Kind == software.SpackLoader || !p.questions.Has(b.There):
		return false, p.questions.failure
	case p.leadsIntoTree(b.There):
		return false, p.questions.failure
	case b.IsTool:
		return true, nil
	case !b.Kind.HasPackages():
		return p.questions.IsSame(placement.Folder{Prefix: placement.Prefix{Home: b.Home, There: b.There}}), nil
	}
	ours, err := exec.CommandContext(ctx, "bash", "-c", software.ListPackages, "bash", b.Home).Output()
	script := "set -- " + shell.Quote(b.There) + "\n" + software.ListPackages
	theirs := p.questions.ask(script+string(ours), func() (string, error) {
		return remote.Text(p.all.ctx, p.Site, script)
	})
	return theirs != "" && theirs == string(ours), err
}

// leadsIntoTree reports whether a name of the cluster's lies behind a tree's entrance, and so is what an earlier job
// was given.
func (p *Plan) leadsIntoTree(there string) bool {
	script := "realpath -m -- " + shell.Quote(path.Dir(there))
	physical := p.questions.ask(script, func() (string, error) { return remote.Text(p.all.ctx, p.Site, script) })
	return placement.IsInTree(strings.TrimSpace(physical))
}

// noteSoftware adds the bundles to a placement that has just been laid out.
func (p *Plan) noteSoftware() {
	tree, j := p.Place.Tree, p.softwareJob()
	if tree == nil {
		return
	}
	if p.bundles != nil {
		tree.Software = software.Setup(p.bundles, j, p.Footprint.InTree)
	}
	if !p.record.IsDistant && readsProfile.MatchString(j.Code()) {
		tree.KeepsPath = new(p.profileKeepsPath())
	}
	linked := []string{tree.OwnHome}
	for _, b := range p.bundles {
		if b.IsCarried() && !placement.Holds(tree.OwnHome, b.Folder()) {
			linked = append(linked, b.Folder())
		}
		p.Place.RequiredPaths = append(p.Place.RequiredPaths, b.There)
		if b.IsCarried() {
			p.Place.Software = append(p.Place.Software, placement.Carried{
				Prefix: placement.Prefix{Home: b.Home, There: b.Folder()}, Kind: string(b.Kind), Digest: b.Digest(),
			})
		}
	}
	if tree.Home != "" {
		tree.Software = strings.TrimSpace(tree.Software + "\n" + software.SetupContainers(j, linked))
	}
}

// meetsOtherSoftware reports whether a job runs in the tree with another version of one of the bundles.
func (p Plan) meetsOtherSoftware() bool {
	for run := range p.all.activeRuns() {
		if run.atGate || run.cluster != p.Cluster || run.Place.Tree.Name() != p.Place.Tree.Name() {
			continue
		}
		for _, link := range p.Place.Tree.Links {
			isOther := func(theirs placement.Link) bool { return theirs.At == link.At && theirs.To != link.To }
			if slices.ContainsFunc(run.Place.Tree.Links, isOther) {
				return true
			}
		}
	}
	return false
}

// system returns the cluster's processor, and the minor version of its C library.
func (p Plan) system(ctx context.Context) (processor string, glibc int, err error) {
	system, err := p.Fact(ctx, "system", "uname -m; getconf GNU_LIBC_VERSION 2>/dev/null; :")
	_, _ = fmt.Sscanf(system, "%s\nglibc 2.%d", &processor, &glibc)
	return processor, glibc, err
}

// checkBundles refuses, before anything is sent, a bundle that cannot work on the cluster's system.
func (p Plan) checkBundles(ctx context.Context) (failures []error) {
	for _, b := range p.bundles {
		if !b.IsCarried() {
			continue
		}
		what := fmt.Sprint("the ", b.Kind, " ", p.withTilde(b.Home))
		remedy := fmt.Sprintf("build it there and `assume: [%s]`", federation.Quote(p.withTilde(b.Home)))
		processor, glibc, err := p.system(ctx)
		if err != nil {
			return append(failures, err)
		}
		if name, data := b.Fixed(); name != "" {
			failures = append(failures, refusal("%s cannot be moved, since %s has the path %s compiled in; %s",
				what, name, data, remedy))
		}
		switch machine, newest, name := b.Demands(); {
		case !strings.HasPrefix(processor, machines[machine]):
			failures = append(failures,
				refusal("%s is built for %s, and the cluster is %s; %s", what, machines[machine], processor, remedy))
		case newest > glibc:
			failures = append(failures, refusal("%s needs version 2.%d of the C library for %s, and the cluster has "+
				"2.%d; %s", what, newest, name, glibc, remedy))
		}
		if b.Kind == software.SpackPackage {
			failures = append(failures, p.fitsProcessor(ctx))
		}
		for _, name := range b.Credentials() {
			if listed := p.record.Federation.Send; !p.isListed(listed, name) {
				failures = append(failures,
					refusal("%s holds %s, which looks like a credential; let it go there with %s",
						what, p.withTilde(name), withAdded("send", listed, p.withTilde(name))))
			}
		}
		for _, name := range b.Outside {
			there, _ := p.Footprint.Own().Map(name)
			if has, err := p.has(ctx, there); err != nil {
				return append(failures, err)
			} else if !has && !p.assumed(name) {
				failures = append(failures, refusal("it lacks %s, which %s is built on; give its name there with "+
					"`paths: {%s: PATH}`, or %s", there, what, federation.Quote(name), remedy))
			}
		}
	}
	return failures
}

func (p Plan) softwarePeer(b *software.Bundle) software.Peer {
	peer := software.Peer{Runner: p.Site, Own: p.Footprint.Own()}
	for run := range p.all.activeRuns() {
		isIt := func(c placement.Carried) bool { return c.There == b.Folder() }
		peer.InUse = peer.InUse || run.cluster == p.Cluster && slices.ContainsFunc(run.Place.Software, isIt)
	}
	return peer
}

// admit refuses a load for which the user has not given consent, or the cluster has no room.
func (p Plan) admit(b *software.Bundle, load software.Load) error {
	limits := p.limits()
	size := fmt.Sprintf("%s in %d files", federation.FormatSize(load.Bytes), load.Files)
	switch {
	case load.Bytes > load.Free:
		return fmt.Errorf("the %s %s needs %s, and the disk or quota of %s has %s free; make room there, as "+
			"`jobrace clean` does, or name another place with `software: PATH`",
			b.Kind, p.withTilde(b.Home), size, path.Dir(b.Folder()), federation.FormatSize(load.Free))
	case limits != (mirror.Limits{}) && (load.Bytes > limits.Bytes || load.Files > limits.Files):
		return consentError{b, fmt.Sprintf("the %s %s is %s to copy; carry it there once with `jobrace sync %s`",
			b.Kind, p.withTilde(b.Home), size, p.scriptName())}
	}
	return nil
}

// A consentError says that a bundle is larger than what goes by itself.
type consentError struct {
	*software.Bundle
	text string
}

func (e consentError) Error() string { return e.text }

// scriptName returns the job's file, if it has that name.
func (p Plan) scriptName() string {
	if exists(path.Join(p.job.SubmitDir, p.job.Name)) && p.job.Name != "" {
		return shell.Quote(p.job.Name)
	}
	return "SCRIPT"
}

// carry sends the bundles that the cluster lacks.
func (p Plan) carry(ctx context.Context) error {
	for _, b := range p.bundles {
		if !b.IsCarried() {
			continue
		}
		peer, progress := p.softwarePeer(b), mirror.ProgressOf(ctx)
		peer.Advance = progress.Advance
		if p.config.Software == "" {
			spool, err := p.peer(ctx, p.Place, true)
			if err != nil {
				return err
			}
			peer.Disk = spool.Identity
		}
		err := p.all.software.Carry(ctx, peer, b, p.softwareJob().Installs(), func(load software.Load) error {
			progress.Expect(load.Bytes)
			err := p.admit(b, load)
			if _, isAsked := err.(consentError); isAsked { //nolint:errorlint // admit wraps nothing
				p.hintOnce(b, err)
			}
			return err
		})
		if err != nil {
			return mirror.FullOnPeer(err, b.Folder())
		}
	}
	return nil
}

// hintOnce tells the user at their next command, once for each bundle and cluster.
func (p Plan) hintOnce(b *software.Bundle, hint error) {
	if mark := p.mark("hint " + b.Home); !exists(mark) && os.WriteFile(mark, nil, 0o600) == nil {
		notice := []string{p.Name + " stays out: " + hint.Error()}
		_, _ = p.all.store.AddNotices(store.NoticeName(p.job.ID, filepath.Base(mark)), notice)
	}
}

// mark names a file whose existence says that something has been done for the cluster.
func (p Plan) mark(what string) string {
	_ = os.MkdirAll(p.all.software.Folder, 0o700)
	return filepath.Join(p.all.software.Folder, fmt.Sprintf("%.16x", sha256.Sum256([]byte(p.Name+p.SSH+what))))
}

// A Shipment is what Send would copy of one bundle.
type Shipment struct {
	placement.Carried
	software.Load
}

// Shipments returns what Send would copy of the job's software, and the errors that it would give.
func (p Plan) Shipments(ctx context.Context) (shipments []Shipment, err error) {
	var all Obstacles
	for _, b := range p.bundles {
		if !b.IsCarried() {
			continue
		}
		load, err := p.all.software.Weigh(ctx, p.softwarePeer(b), b, false)
		if err != nil {
			return nil, err
		}
		all = all.With(p.admit(b, load))
		carried := placement.Carried{Prefix: placement.Prefix{Home: b.Home, There: b.There}, Kind: string(b.Kind)}
		shipments = append(shipments, Shipment{carried, load})
	}
	return shipments, all.err()
}

// checkCarried repeats the check of the job's commands in its tree, and tries its bundles there. It does that once.
func (p Plan) checkCarried(ctx context.Context) error {
	if p.bundles == nil || p.assumesAll() {
		return nil
	}
	var probes []software.Probe
	j := p.softwareJob()
	for _, b := range p.bundles {
		probes = append(probes, b.Probes(j)...)
	}
	p.isCarried = true
	script := p.Place.Tree.Entry() + "\n" + p.replay(p.found.Steps, p.Place) + probing(probes, p.Place)
	mark := p.mark(script)
	if os.Chtimes(mark, time.Time{}, time.Now()) == nil {
		return nil
	}
	err := p.judge(ctx, script, func(said string) error {
		steps, failed, _ := strings.Cut(said, probeMark)
		if steps = strings.TrimSpace(steps); steps != "" {
			return p.lacksAll(steps)
		}
		return p.blameProbes(probes, failed)
	})
	if err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o600)
}

const probeMark = "probe "

// probing returns commands that print a line for each probe that fails, with its number and its last words.
func probing(probes []software.Probe, place placement.Placement) (script string) {
	for i, probe := range probes {
		command, _ := place.Rewrite(probe.Script)
		script += fmt.Sprintf("said=$({ %s\n} 2>&1) || echo \"%s%d $(tail -n 1 <<<\"${said:-status $?}\")\"\n",
			command, probeMark, i)
	}
	return script + ":"
}

// homeSteps returns the job's own steps as home takes them, where any may fail.
func (p Plan) homeSteps() []needs.Step {
	steps := slices.Clone(p.found.Steps[max(p.found.Prelude, 0):])
	for i, step := range steps {
		if steps[i].Need = ""; step.Need == needs.Module {
			name, _ := p.homeModule(step)
			steps[i].Script = "module load " + shell.Quote(name)
		}
	}
	return steps
}

// blameProbes passes over those that fail on home's login node too, as for want of a GPU.
func (p Plan) blameProbes(probes []software.Probe, failed string) error {
	here := remote.NewPool(remote.Local(site.NeutralEnvironment()))
	defer here.Close()
	script := ""
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
		script += "export " + shell.Quote(name+"="+environ.Parse(p.localEnv())[name]) + "\n"
	}
	atHome, err := remote.Output(p.all.ctx, here, remote.Command{
		Script:   script + p.replay(p.homeSteps(), placement.Placement{}) + probing(probes, placement.Placement{}),
		Patience: softwarePatience,
	})
	all := Obstacles{}.With(err)
	for line := range strings.SplitSeq(failed, "\n"+probeMark) {
		var i int
		number, words, _ := strings.Cut(line, " ")
		if _, err := fmt.Sscan(number, &i); err != nil || i < 0 || i >= len(probes) {
			return refusal("trying the job's software gave %q", failed)
		}
		if b := probes[i].Bundle; !strings.Contains(string(atHome), probeMark+number+" ") {
			all = all.With(refusal("the %s %s does not work there: %s; load what it needs with "+
				"`setup: module load NAME`, or build it there and `assume: [%s]`",
				b.Kind, p.withTilde(b.Home), strings.TrimSpace(words), federation.Quote(p.withTilde(b.Home))))
		}
	}
	return all.err()
}

// checkUnchangedSoftware returns an error if the job would now find other software at home than it has there.
func (s *Stager) checkUnchangedSoftware(ctx context.Context, place placement.Placement) error {
	for _, carried := range place.Software {
		b := &software.Bundle{Kind: software.Kind(carried.Kind), Home: carried.Home}
		if err := s.software.Read(ctx, b); err != nil {
			return err
		}
		if b.Digest() != carried.Digest {
			return fmt.Errorf("%s has changed while the job waited", carried.Home)
		}
	}
	return nil
}
