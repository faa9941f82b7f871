package stage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/needs"
)

// softwarePatience allows for module commands, which are slow on some sites.
const softwarePatience = 2 * time.Minute

// isStoodIn reports whether the backend brings its own version of a command.
func (p preflight) isStoodIn(step needs.Step) bool {
	return p.Scheduler == job.HTCondor && step.Name == "srun"
}

// replay returns a script that takes the steps on the login node, and prints the number of the first needed one that fails.
// The user's setup and script are never run there: they may expect a job's variables and a compute node.
func (p preflight) replay(steps []needs.Step) string {
	script := "cd\n"
	for _, pair := range p.place.Variables(p.job.Env, p.cluster) {
		if name, _, _ := strings.Cut(pair, "="); name == "PATH" || name == "MODULEPATH" || name == "PYTHONPATH" {
			script += "export " + shell.Quote(pair) + "\n"
		}
	}
	for i, step := range steps {
		script += step.Script + " >/dev/null 2>&1"
		if step.Need != "" && !p.isStoodIn(step) && !p.assumed(step.Name, needs.HomeName(step.Name, p.cluster.Modules)) {
			script += fmt.Sprintf(" || { echo %d; exit 0; }", i)
		}
		script += "\n"
	}
	return script
}

// judge runs a script that prints nothing if all is well, and has refusal say what anything else means.
func (p preflight) judge(ctx context.Context, script string, refusal func(said string) error) error {
	_, err := p.checks.recall(ctx, script, p.record.SubmittedAt, func() (string, error) {
		said, err := remote.Output(p.all.ctx, p.Site, remote.Command{Script: script, Patience: softwarePatience})
		if err == nil && len(said) > 0 {
			err = backend.Refused(refusal(strings.TrimSpace(string(said))))
		}
		return "passed", err
	})
	return err
}

func (p preflight) findSoftware(ctx context.Context, steps []needs.Step) error {
	if !slices.ContainsFunc(steps, func(step needs.Step) bool { return step.Need != "" }) {
		return nil
	}
	return p.judge(ctx, p.replay(steps)+":", func(said string) error {
		i, err := strconv.Atoi(said)
		if err != nil || i < 0 || i >= len(steps) {
			return fmt.Errorf("looking for the job's software gave %q", said)
		}
		return p.lacks(steps[i])
	})
}

func (p preflight) lacks(step needs.Step) error {
	assume := fmt.Sprintf("if the job does without it, `assume: [%s]`", yamlWord(step.Name))
	switch step.Need {
	case needs.Module:
		name := yamlWord(needs.HomeName(step.Name, p.cluster.Modules))
		return fmt.Errorf("it cannot load the module %s; give its name there with `modules: {%s: NAME}`, or drop it with `modules: {%[2]s: \"\"}`", step.Name, name)
	case needs.Environment:
		return fmt.Errorf("it cannot activate the conda environment %s; create it there, or %s", step.Name, assume)
	case needs.Inherited:
		there, _ := p.place.Map(step.Activated)
		activate := "source " + shell.Quote(path.Join(there, "bin", "activate"))
		if slices.Contains(p.wholeEnv, "CONDA_PREFIX="+step.Activated) {
			activate = "source CONDA/bin/activate " + shell.Quote(there)
		}
		return fmt.Errorf("%s comes from %s, which was active at submission and does not travel; activate it in the script or with `setup: %s`, or %s",
			step.Name, step.Activated, activate, assume)
	default:
		return fmt.Errorf("it has no command %s; provide it with `setup: module load NAME`, or %s", step.Name, assume)
	}
}

func (p preflight) meetEngineNeeds(ctx context.Context, found needs.Requirements) error {
	wants := engine.Recognise(p.job)
	for _, folder := range p.place.Folders {
		if wants.SamePaths && folder.There != folder.Home {
			return backend.Refused(fmt.Errorf("%s needs %s under the same name there, and it is %s; if it can be made there, `paths: {%s: %[4]s}`",
				wants.Engine, folder.Home, folder.There, yamlWord(folder.Home)))
		}
	}
	if wants.Python == "" || found.Prelude < 0 {
		return nil
	}
	python, _ := p.place.Map(wants.Python)
	probe := shell.Join(python, "-c", fmt.Sprintf("import importlib.util as u; exit(not u.find_spec(%q))", wants.Module))
	return p.judge(ctx, p.replay(found.Steps[:found.Prelude])+probe+" >/dev/null || echo missing", func(string) error {
		return fmt.Errorf("%s needs %s with the module %s there; install it, or load it with `setup: module load NAME`", wants.Engine, python, wants.Module)
	})
}
