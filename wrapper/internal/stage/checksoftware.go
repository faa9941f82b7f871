package stage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/scheduler"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
)

// softwarePatience allows for module commands, which are slow on some sites.
const softwarePatience = 2 * time.Minute

// replay returns a script that takes the steps on the login node, and prints the number of each needed one that fails.
// The user's setup and script are never run there: they may expect a job's variables and a compute node.
func (p Plan) replay(steps []needs.Step, own placement.Placement) string {
	script := "cd\n"
	for _, pair := range own.Variables(p.job.Env, p.config) {
		if name, _, _ := strings.Cut(pair, "="); name == "PATH" || name == "MODULEPATH" || name == "PYTHONPATH" {
			script += "export " + shell.Quote(pair) + "\n"
		}
	}
	for i, step := range steps {
		if i >= p.found.Prelude {
			step.Script, _ = own.Rewrite(step.Script)
		}
		if p.mustPass(step) {
			step.Script = fmt.Sprintf("%s >/dev/null 2>&1 || echo %d", p.withVersionTest(step, i < p.found.Prelude), i)
		} else {
			step.Script += " >/dev/null 2>&1"
		}
		script += step.Script + "\n"
	}
	return script
}

func (p Plan) mustPass(step needs.Step) bool {
	isCopied := func(file needs.Path) bool { return file.Variable == "PATH" && path.Base(file.Home) == step.Name }
	provided := slices.Contains(scheduler.Named(p.Scheduler).Provides, step.Name) ||
		p.Place.Tree != nil && slices.ContainsFunc(p.found.Paths, isCopied)
	if p.bundles != nil {
		// Until they are there, the bundles may have any command. Their activation goes with them.
		provided = provided || step.Need == needs.Inherited ||
			!p.isCarried && (step.Need == needs.Command || step.Need == needs.Environment ||
				step.Need == needs.Package && slices.ContainsFunc(p.bundles, (*software.Bundle).IsSpack))
	}
	return step.Need != "" && !provided && !p.assumed(step.Name, needs.HomeName(step.Name, p.config.Modules))
}

// judge runs a script that prints nothing if all is well, and has objection say what anything else means.
func (p Plan) judge(ctx context.Context, script string, objection func(said string) error) error {
	_, err := p.checks.recall(ctx, script, p.record.SubmittedAt, func() (string, error) {
		said, err := remote.Output(p.all.ctx, p.Site, remote.Command{Script: script, Patience: softwarePatience})
		if err == nil && len(said) > 0 {
			err = objection(strings.TrimSpace(string(said)))
		}
		return "passed", err
	})
	return err
}

func (p Plan) checkSoftware(ctx context.Context) error {
	steps := p.found.Steps
	if !slices.ContainsFunc(steps, func(step needs.Step) bool { return step.Need != "" }) {
		return nil
	}
	if p.bundles != nil {
		// Activating the cluster's own environments would only take time.
		steps = slices.Clone(steps)
		for i, step := range steps {
			if step.Need == needs.Environment {
				steps[i].Script = ":"
			}
		}
	}
	return p.judge(ctx, p.replay(steps, p.Footprint.Own())+":", p.lacksAll)
}

// lacksAll takes the numbers of the steps that have failed.
func (p Plan) lacksAll(said string) error {
	steps := p.found.Steps
	var all Obstacles
	isLoaded := true
	for number := range strings.SplitSeq(said, "\n") {
		i, err := strconv.Atoi(number)
		if err != nil || i < 0 || i >= len(steps) {
			return refusal("looking for the job's software gave %q", said)
		}
		// What could not be loaded may have brought the command.
		isCommand := steps[i].Need == needs.Command
		if isLoaded = isLoaded && isCommand; isLoaded || !isCommand {
			all = all.With(p.lacks(steps[i]))
		}
	}
	return all.err()
}

func (p Plan) lacks(step needs.Step) error {
	assume := assumeRemedy(step.Name)
	switch step.Need {
	case needs.Module:
		return p.lacksModule(step)
	case needs.Environment:
		return refusal("it cannot activate the conda environment %s; create it there, or %s", step.Name, assume)
	case needs.Package:
		return refusal("it cannot load the Spack package %s; install it there, or %s", step.Name, assume)
	case needs.Inherited:
		there, _ := p.Footprint.Own().Map(step.Activated)
		activate := "source " + shell.Quote(path.Join(there, "bin", "activate"))
		if slices.Contains(p.wholeEnv, "CONDA_PREFIX="+step.Activated) {
			activate = "source CONDA/bin/activate " + shell.Quote(there)
		}
		return refusal("%s comes from %s, which was active at submission and does not travel; "+
			"activate it in the script or with `setup: %s`, or %s", step.Name, step.Activated, activate, assume)
	default:
		return refusal("it has no command %s; provide it with `setup: module load NAME`, or %s", step.Name, assume)
	}
}

func (p Plan) checkEngine(ctx context.Context) error {
	profile := engine.Recognise(p.job)
	if profile.StaysHome != "" && p.found.Tie == "" {
		// The workflow's files may have changed since the submission.
		return refusal("%s", profile.StaysHome)
	}
	isCarried := func(c placement.Carried) bool { return holds(c.Home, physicalStart(path.Dir(profile.Python))) }
	if profile.Python == "" || p.found.Prelude < 0 || slices.ContainsFunc(p.Place.Software, isCarried) {
		return nil
	}
	python, _ := p.Footprint.Own().Map(profile.Python)
	findModule := fmt.Sprintf("import importlib.util as u; exit(not u.find_spec(%q))", profile.Module)
	prelude := p.replay(p.found.Steps[:p.found.Prelude], p.Footprint.Own())
	script := prelude + shell.Join(python, "-c", findModule) + " >/dev/null || echo missing"
	return p.judge(ctx, script, func(string) error {
		return refusal("%s needs %s with the module %s there; install it, or load it with `setup: module load NAME`",
			profile.Engine, python, profile.Module)
	})
}
