package stage

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
)

// findSoftware finds the bundles that the job itself uses.
func (p Plan) findSoftware(ctx context.Context) (*software.Finder, error) {
	f := p.Footprint
	finder := &software.Finder{
		UserHome: p.all.mirrors.UserHome, IsUsers: f.TakesSoftware, Others: f.OthersSoftware,
		MayTake: func(folder string) bool {
			return f.MayTake(folder) || f.TakesSoftware(folder) && !f.IsBoundToSite(folder)
		},
	}
	for _, name := range p.found.Software {
		// The commands that the job finds without a path are the site's to provide.
		if finder.Add(name) == nil && isFolder(name) && !f.IsOnPath(name) {
			finder.AddNeeded(name)
		}
	}
	for _, e := range f.Named() {
		switch {
		case e.Treatment != footprint.Left || e.Need.Output:
		case e.Need.Optional || e.Need.Unset != "" || e.IsWaived() || p.Prepares() || !isCopyable(e):
			finder.Add(e.Path)
		default:
			finder.AddNeeded(e.Path)
		}
	}
	for _, folder := range f.NamedCaches(p.found.Walked) {
		finder.AddCache(folder)
	}
	finder.AddUnnamed(p.softwareJob())
	return finder, p.findSpack(ctx, finder)
}

// entersEnvironment matches the files that do nothing else.
var entersEnvironment = regexp.MustCompile(`/(bin/activate|etc/profile\.d/(conda|mamba)\.sh)$`)

// isCopyable leaves out a site's file that sets up a shell, since there is no telling where that leads.
func isCopyable(e footprint.Entry) bool {
	return e.Need.Role != needs.Sourced || entersEnvironment.MatchString(e.Path)
}

// findSpack adds the packages that the job loads, unless the cluster can load them itself.
func (p Plan) findSpack(ctx context.Context, finder *software.Finder) error {
	use := software.UseOfSpack(p.found.Spack)
	if use == nil || p.Prepares() || p.assumesAll() {
		return nil
	}
	steps := slices.Clone(p.found.Steps)
	for i, step := range steps {
		if step.Need != needs.Package {
			steps[i].Need = ""
		}
	}
	// A load that cannot be tried there is not counted on.
	lacks := slices.ContainsFunc(p.found.Spack, func(call []string) bool {
		isIt := func(step needs.Step) bool { return step.Script == "spack "+shell.Join(call...) }
		return call[0] == "load" && !slices.ContainsFunc(steps, isIt)
	})
	if !lacks && slices.ContainsFunc(steps, p.mustPass) {
		err := p.judge(ctx, p.replay(steps, p.Footprint.Own())+": spack", func(string) error { return refusal("no") })
		if lacks = err != nil; !isAnswer(err) {
			return err
		}
	}
	if !lacks {
		return nil
	}
	isSpacks := func(step needs.Step) bool { return strings.Contains(step.Script, "spack load") }
	script := p.replay(slices.DeleteFunc(p.homeSteps(), isSpacks), placement.Placement{}) + use.Script()
	said, err := p.checks.recall(ctx, fmt.Sprint(script, p.job.Env), p.record.SubmittedAt, func() (string, error) {
		// If this fails, the check of the job's software says what the cluster lacks.
		return p.tryAtHome(script), nil
	})
	spack, isRead := use.Read(said)
	isMissed := func(e footprint.Entry) bool { return !spack.Covers(e.Path) }
	isBarred := func(prefix string) bool { return !finder.MayTake(prefix) }
	if err != nil || !isRead || slices.ContainsFunc(p.Footprint.Named(), isMissed) ||
		slices.ContainsFunc(spack.Prefixes, isBarred) {
		return err
	}
	return p.all.software.AddSpack(finder, spack)
}

// instructions matches the flags of /proc/cpuinfo for which a compiler makes other code.
var instructions = regexp.MustCompile(`\b(avx|amx|sse|ssse|fma|bmi|f16c|adx|sha_ni|vaes|gfni|sve|asimd|atomics)\w*`)

// fitsProcessor refuses a cluster whose processor lacks instructions of home's, since Spack builds for all of those.
func (p Plan) fitsProcessor(ctx context.Context) error {
	ours, _ := os.ReadFile("/proc/cpuinfo")
	theirs, err := p.Fact(ctx, "instructions", `grep -Em 1 '^(flags|Features)' /proc/cpuinfo; :`)
	if lacking := lacksInstruction(string(ours), theirs); err == nil && lacking != "" {
		return refusal("home's Spack builds for a processor with %s, which the cluster's lacks; "+
			"install the job's packages there", lacking)
	}
	return err
}

func lacksInstruction(ours, theirs string) string {
	has := instructions.FindAllString(theirs, -1)
	for _, flag := range instructions.FindAllString(ours, -1) {
		if !slices.Contains(has, flag) {
			return flag
		}
	}
	return ""
}

// readsProfile matches the code of a job that may read /etc/profile, as a login shell does.
var readsProfile = regexp.MustCompile(`/etc/profile(\s|$|[;"'])|\bbash\s+(-\w+\s+)*(-\w*l|--login)`)

// profileKeepsPath tries home's /etc/profile.
func (p Plan) profileKeepsPath() bool {
	const script = `PATH=/.kept:$PATH; . /etc/profile >/dev/null 2>&1; [[ $PATH != */.kept:* ]] || echo keeps`
	said, _ := p.checks.recall(p.all.ctx, script, p.record.SubmittedAt, func() (string, error) {
		return "it " + p.tryAtHome(script), nil
	})
	return strings.Contains(said, "keeps")
}

// tryAtHome returns what a script prints on this machine with the job's variables, however it ends.
func (p Plan) tryAtHome(script string) string {
	ctx, cancel := context.WithTimeout(p.all.ctx, softwarePatience)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", "-c", script)
	command.Env, command.WaitDelay = p.localEnv(), time.Second
	output, _ := command.Output()
	return string(output)
}

// doubtUnbuilt keeps home a job whose environment would be made on the cluster, unless a hook sees to that.
func (p *Plan) doubtUnbuilt() {
	for _, u := range p.found.Unbuilt {
		if !p.hookInstalls() && !p.assumed(u.Tool) {
			p.doubts = append(p.doubts, refusal("%s, or if it can do that there, `assume: [%s]`", u.Why, u.Tool))
		}
	}
}
