package software

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// A manager keeps an environment in step with its project's files. On a cluster it would install the project anew,
// since its path has changed, and a node may have no network. So it is stopped from that, and the job leaves only if
// the manager would have nothing to do at home.
type manager struct {
	name, sync string
	// environment matches the folder of one of its environments, and captures the project's.
	environment *regexp.Regexp
	// isOutdated runs in the project, and exits with 1 if the manager would change the environment $1.
	// $2 is set if the job calls sync, which also removes packages.
	isOutdated string
	stop       string
}

var managers = []manager{
	{
		name: "uv", sync: "sync", environment: regexp.MustCompile(`^(.*)/\.venv$`),
		isOutdated: `[[ ! -e pyproject.toml ]] || uv sync --check --offline $([[ $2 ]] || echo --inexact)`,
		stop:       "export UV_NO_SYNC=1",
	},
	{
		name: "pixi", sync: "install", environment: regexp.MustCompile(`^(.*)/\.pixi/envs/[^/]+$`),
		isOutdated: `[[ ! pixi.lock -nt $1/conda-meta/pixi ]] && pixi list --locked --no-install`,
		stop:       "export PIXI_FROZEN=true PIXI_NO_INSTALL=true",
	},
}

// managerOf returns the manager with which a job uses the bundle, and its project. That is empty if there is none.
func (b *Bundle) managerOf(j Job) (m manager, project string) {
	for _, m := range managers {
		for _, name := range b.Names {
			if match := m.environment.FindStringSubmatch(name); match != nil && j.Names(m.name) {
				return m, match[1]
			}
		}
	}
	return m, ""
}

// setup returns the shell lines that keep the manager from installing anything.
func (m manager) setup() string {
	return fmt.Sprintf("%s\n%[2]s() { [[ ${1-} == %[3]s ]] || command %[2]s \"$@\"; }; export -f %[2]s",
		m.stop, m.name, m.sync)
}

// plainOptions change nothing in what is installed. A digit begins a redirection.
var plainOptions = regexp.MustCompile(`^(\s+(--frozen|--locked|--offline|--quiet|-q|\d))*$`)

// Unsettled says why the job would not use the bundle as it now is, and names the tool that would change it.
// That tool is asked with the variables env.
func (b *Bundle) Unsettled(ctx context.Context, j Job, env []string) (why, tool string) {
	m, project := b.managerOf(j)
	if project == "" {
		return "", ""
	}
	command, syncs := m.name+" "+m.sync, ""
	calls := regexp.MustCompile(`(?m)^[^#\n]*?(/?)\b` + m.name + ` +(` + m.sync + `|add|remove)\b` +
		`((?: +[^\s;&|<>#)]+)*)`)
	for _, call := range calls.FindAllStringSubmatch(j.Code(), -1) {
		if syncs = m.sync; call[1] != "" || call[2] != m.sync || !plainOptions.MatchString(call[3]) {
			return fmt.Sprintf("the job runs `%s %s`, which may need a network; run that before you submit, "+
				"and take it out of the job", m.name, strings.TrimSpace(call[2]+call[3])), m.name
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	check := exec.CommandContext(ctx, "bash", "-c", m.isOutdated, "bash", b.Home, syncs)
	check.Dir, check.Env = project, append(os.Environ(), env...)
	exit, failed := errors.AsType[*exec.ExitError](check.Run())
	switch {
	case ctx.Err() != nil:
		return fmt.Sprintf("%s did not say in time whether %s is up to date; run `%s` and submit again",
			m.name, b.Home, command), m.name
	case failed && exit.ExitCode() == 1:
		return fmt.Sprintf("%s would first bring %s up to date; run `%s` before you submit", m.name, b.Home, command),
			m.name
	}
	return "", ""
}
