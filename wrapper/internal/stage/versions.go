package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/modules"
	"jobrace/wrapper/internal/stage/needs"
)

// versions is what a job's module names mean at home. A name alone may mean another version on each cluster.
type versions struct {
	// atHome holds the whole name of each module that home can load, by the job's name for it.
	atHome map[string]string
	// pinned holds what the script's names become, where the cluster's `modules` does not say.
	pinned map[string]string
}

func isModuleStep(step needs.Step) bool { return step.Need == needs.Module }

// pinModules has the job load home's version of each module, or what that is mapped to. scan gave p.found.
func (p *Plan) pinModules(ctx context.Context, scan needs.Scan) (err error) {
	if p.SSH == "" || p.found.Prelude < 0 || p.assumesAll() || !slices.ContainsFunc(p.found.Steps, isModuleStep) {
		return nil
	}
	steps := p.found.Steps[p.found.Prelude:]
	if len(p.config.Modules) > 0 {
		unmapped := scan
		unmapped.Cluster.Modules, unmapped.Preloaded = nil, ""
		steps = unmapped.Find().Steps
	}
	if p.versions.atHome, err = p.loadAtHome(ctx, steps); err != nil {
		return fmt.Errorf("looking at home's modules: %w", err)
	}
	pinned := map[string]string{}
	for name, whole := range p.versions.atHome {
		if _, isMapped := p.config.Modules[name]; isMapped || name == whole || p.assumed(name, whole) {
			continue
		}
		if mapped, isMapped := p.config.Modules[whole]; isMapped {
			whole = mapped
		}
		pinned[name] = whole
	}
	if len(pinned) > 0 {
		p.versions.pinned = pinned
		scan.Cluster.Modules = maps.Clone(pinned)
		maps.Copy(scan.Cluster.Modules, p.config.Modules)
		*p.found = scan.Find()
	}
	return nil
}

// loadAtHome takes the module steps in a login at home, after the modules that the job inherits.
func (p Plan) loadAtHome(ctx context.Context, steps []needs.Step) (map[string]string, error) {
	atHome, script := map[string]string{}, "cd\n"
	if path := environ.Parse(p.localEnv())["MODULEPATH"]; path != "" && !p.record.IsDistant {
		script += "export " + shell.Quote("MODULEPATH="+path) + "\n"
	}
	for _, module := range needs.InheritedModules(p.wholeJob(), p.homeLogin, nil) {
		atHome[module] = module
		script += "module load " + shell.Quote(module) + " >/dev/null 2>&1\n"
	}
	var names []string
	for _, step := range steps {
		if strings.HasPrefix(step.Script, "module ") || strings.HasPrefix(step.Script, "source ") {
			script += step.Script + " >/dev/null 2>&1\n"
		}
		if isModuleStep(step) {
			script, names = script+`echo "$LOADEDMODULES"`+"\n", append(names, step.Name)
		}
	}
	if names == nil {
		return atHome, nil
	}
	config, _ := p.record.Federation.Cluster(p.record.Home.Cluster)
	home := p.all.For(config)
	said, err := home.checks.recall(ctx, "modules "+script, p.record.SubmittedAt, func() (string, error) {
		var login remote.Runner = home.Site
		if !p.record.IsDistant {
			local := remote.NewPool(remote.Local(site.NeutralEnvironment()))
			defer local.Close()
			login = local
		}
		output, err := remote.Output(p.all.ctx, login, remote.Command{Script: script + ":", Patience: softwarePatience})
		return string(output), err
	})
	lines := strings.Split(said, "\n")
	for i, name := range names[:min(len(names), len(lines))] {
		if whole := modules.Meant(name, lines[i]); whole != "" {
			atHome[name] = whole
		}
	}
	return atHome, err
}

// homeModule returns the job's name for a step's module, and its whole name at home if that is known.
func (p Plan) homeModule(step needs.Step) (name, whole string) {
	name = needs.HomeName(step.Name, p.config.Modules)
	if name == step.Name {
		name = needs.HomeName(step.Name, p.versions.pinned)
	}
	return name, p.versions.atHome[name]
}

// withVersionTest makes a step fail if it loads another version than home's, as Lmod does with gcc/12.3 for gcc/12.
func (p Plan) withVersionTest(step needs.Step, isSetup bool) string {
	name, whole := p.homeModule(step)
	mapped, isMapped := p.config.Modules[name]
	if !isMapped {
		mapped, isMapped = p.config.Modules[whole]
	}
	isLoaded := func(pattern string) string { return "[[ :$LOADEDMODULES: == *:" + pattern + "* ]]" }
	switch targets := strings.Fields(mapped); {
	case !isModuleStep(step) || whole == "" || p.assumed(name, whole) || isSetup && step.Name != whole:
		return step.Script
	case !isMapped:
		return fmt.Sprintf("{ %s && %s; }", step.Script, isLoaded(shell.Quote(whole)+":"))
	case len(targets) == 0 || slices.Contains(targets, step.Name):
		return step.Script
	default:
		// The name lies in a file that is not rewritten.
		return fmt.Sprintf("{ %s && %s; }", step.Script, isLoaded(shell.Quote(targets[len(targets)-1])+"[:/]"))
	}
}

// lacksModule proposes the whole of `modules`, with the cluster's nearest for each of the job's that it does not list.
func (p Plan) lacksModule(failed needs.Step) error {
	script := "{\n" + p.replay(p.found.Steps, p.Footprint.Own()) + "} >/dev/null\n" + modules.List
	listing, err := p.checks.recall(p.all.ctx, script, p.record.SubmittedAt, func() (string, error) {
		output, err := remote.Output(p.all.ctx, p.Site, remote.Command{Script: script, Patience: softwarePatience})
		return "\n" + string(output), err
	})
	if err != nil {
		return err
	}
	available := modules.Parse(listing)
	name, whole := p.homeModule(failed)
	if whole != "" && whole != name && failed.Name == name && slices.Contains(available, whole) {
		return refusal("its module %s is another version than home's; write %s in the file that loads it, or %s",
			name, whole, assumeRemedy(name))
	}
	proposed := map[string]string{}
	maps.Copy(proposed, p.config.Modules)
	keyOf := func(step needs.Step) string {
		name, whole := p.homeModule(step)
		if _, isMapped := p.config.Modules[name]; isMapped {
			return name
		}
		return cmp.Or(whole, name)
	}
	for _, step := range p.found.Steps {
		_, whole := p.homeModule(step)
		isLacking := step.Name == whole && !slices.Contains(available, whole) && !p.assumed(whole)
		if isModuleStep(step) && (step == failed || isLacking) {
			nearest, _ := modules.Nearest(cmp.Or(whole, step.Name), available)
			proposed[keyOf(step)] = cmp.Or(nearest, "NAME")
		}
	}
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(proposed)) {
		entries = append(entries, federation.Quote(key)+": "+federation.Quote(proposed[key]))
	}
	what, remedy := failed.Name, "if its nearest will do,"
	if key := keyOf(failed); proposed[key] == "NAME" {
		remedy = "give its name there with"
	}
	if whole != name && whole != "" && (failed.Name == whole || failed.Name == name) {
		what = fmt.Sprintf("%s, which %s is at home", whole, name)
	}
	return refusal("it cannot load the module %s; %s `modules: {%s}`, or drop it with `modules: {%s: \"\"}`",
		what, remedy, strings.Join(entries, ", "), federation.Quote(keyOf(failed)))
}
