package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remedy"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/scheduler"
	"jobrace/shared/shell"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/site"
)

// A Visit is the checks of one cluster.
type Visit struct {
	Site    *site.Site
	Cluster federation.Cluster
	IsHome  bool
	// Absent says why the cluster is kept out of races for now, if it is.
	Absent string
	// ProbeFor is how long a test job may wait in the queue. Zero submits none.
	ProbeFor, GateTimeout time.Duration
}

// Run makes the checks in order, and leaves out those that an earlier failure makes pointless.
func (v Visit) Run(ctx context.Context) (checks []Check) {
	passes := func(check Check) bool {
		check.Cluster = v.Cluster.Name
		if check.Level != "" {
			checks = append(checks, check)
		}
		return check.Level != Failed && ctx.Err() == nil
	}
	if v.Absent != "" {
		passes(warning("enabled", v.Absent, "run `jobrace enable "+v.Cluster.Name+"`"))
	}
	if !passes(v.connection(ctx)) || !passes(v.tools(ctx)) {
		return checks
	}
	survey, surveyed := v.scheduler(ctx)
	schedules := passes(surveyed)
	if schedules {
		passes(v.names(survey))
	}
	passes(v.paths(ctx))
	passes(v.ownCheck(ctx))
	if !passes(v.spool(ctx)) || !schedules {
		return checks
	}
	passes(v.parking(ctx))
	if v.ProbeFor > 0 {
		passes(v.probe(ctx))
	}
	return checks
}

func (v Visit) output(ctx context.Context, script string) (string, error) {
	output, err := remote.Text(ctx, v.Site, script)
	return strings.TrimSpace(output), err
}

func (v Visit) edit(what string) string {
	return fmt.Sprintf("correct %s of %s in the federation file", what, v.Cluster.Name)
}

func (v Visit) connection(ctx context.Context) Check {
	who, err := v.output(ctx, `echo "$(id -un) on $HOSTNAME"`)
	if v.Cluster.SSH == "" {
		return Judge("connection", "this machine", err, "see that bash is on PATH")
	}
	if next := remedy.Of(err); next != "" {
		cause := errors.New(strings.TrimSuffix(err.Error(), "; "+next))
		next = strings.Replace(next, "`jobrace login`", "`jobrace login "+v.Cluster.Name+"`", 1)
		return Judge("connection", who, cause, next)
	}
	return Judge("connection", who, err, "try `ssh "+v.Cluster.SSH+" bash --version`, or "+v.edit("`ssh`"))
}

const missingTools = `((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 402)) || echo "bash 4.2"
for tool in find tar stat ln head; do [[ $("$tool" --version 2>/dev/null) == *GNU* ]] || echo "GNU $tool"; done`

func (v Visit) tools(ctx context.Context) Check {
	missing, err := v.output(ctx, missingTools)
	if err == nil && missing != "" {
		err = errors.New("a login shell lacks " + strings.ReplaceAll(missing, "\n", ", "))
	}
	return Judge("tools", "bash, coreutils, find and tar", err, "put them on PATH in ~/.bash_profile there")
}

func (v Visit) scheduler(ctx context.Context) (backend.Survey, Check) {
	survey, err := v.Site.Survey(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		survey.Version, err = v.output(ctx, "uname -sr")
		survey.Version = v.Cluster.Scheduler + ", on " + survey.Version
	}
	remedy := "try again later; if the scheduler's own commands fail there too, tell the site"
	if errors.Is(err, backend.ErrRefused) {
		remedy = "load the scheduler in ~/.bash_profile there, or " + v.edit("`scheduler` or `ssh`")
	}
	return survey, Judge("scheduler", survey.Version, err, remedy)
}

// names looks for the partitions, GPU types and accounts that the federation file gives the cluster.
func (v Visit) names(survey backend.Survey) Check {
	if !scheduler.Named(v.Cluster.Scheduler).HasPartitions {
		return Check{}
	}
	var partitions, gpus, problems []string
	for _, p := range survey.Partitions {
		partitions, gpus = append(partitions, p.Name), append(gpus, p.GPUTypes...)
	}
	var looked bool
	look := func(kind string, known []string, wanted ...string) {
		for _, name := range split.At(strings.Join(wanted, ","), ",") {
			looked = true
			if !slices.Contains(known, name) {
				listed := cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "), "none")
				problems = append(problems, fmt.Sprintf("it lists no %s %s, but %s", kind, name, listed))
			}
		}
	}
	partitionsShown := len(partitions) > 0 || !survey.HidesNodes
	if partitionsShown {
		look("partition", partitions, slices.Sorted(maps.Values(v.Cluster.Partitions))...)
	}
	if !survey.HidesNodes {
		look("GPU type", gpus, slices.Sorted(maps.Values(v.Cluster.GPUs))...)
	}
	for _, words := range v.Cluster.OptionSets() {
		if v.Cluster.Scheduler != job.Slurm {
			break // Only its backend can read another scheduler's options.
		}
		options := sbatch.ParseArgs(words).Components[0]
		if partitionsShown {
			look("partition", partitions, options.Value("partition"))
		}
		if len(survey.Accounts) > 0 {
			look("account", survey.Accounts, strings.ToLower(options.Value("account")))
		}
	}
	switch {
	case !looked:
		return Check{}
	case len(problems) == 0 && survey.HidesNodes:
		return Judge("names", "its partitions and accounts exist; the site does not show its GPU types", nil, "")
	case len(problems) == 0:
		return Judge("names", "its partitions, GPU types and accounts exist", nil, "")
	}
	// A site may hide a partition, or rewrite a name as it takes the job.
	return warning("names", strings.Join(slices.Compact(problems), "; "), v.edit("`options`, `partitions` or `gpus`"))
}

func (v Visit) paths(ctx context.Context) Check {
	if len(v.Cluster.Paths) == 0 {
		return Check{}
	}
	var folders []string
	for _, configured := range slices.Sorted(maps.Values(v.Cluster.Paths)) {
		folder, err := v.Site.Expand(ctx, configured)
		if err != nil {
			return Judge("paths", "", err, v.edit("`paths`"))
		}
		folders = append(folders, folder)
	}
	return Judge("paths", strings.Join(folders, ", "), nil, "")
}

func (v Visit) ownCheck(ctx context.Context) Check {
	if v.Cluster.Check == "" {
		return Check{}
	}
	_, err := v.output(ctx, "cd; set -e; eval "+shell.Quote(v.Cluster.Check))
	return Judge("check", "passes", err, "provide there what it looks for, or "+v.edit("`check`"))
}

// spoolTrial does what a gate does: it writes a file, and makes a link.
const spoolTrial = `umask 077
mkdir -p -- "$1" && trial=$(mktemp -d "$1/doctor.XXXXXX") || exit
trap 'rm -rf -- "$trial"' EXIT
echo : >"$trial/gate" && ln -sT trial "$trial/link"`

func (v Visit) spool(ctx context.Context) Check {
	spool, err := v.Site.Expand(ctx, v.Cluster.Spool)
	if err == nil {
		_, err = v.output(ctx, "set -- "+shell.Quote(spool)+"\n"+spoolTrial)
	}
	const demands = ": it must be a folder with room, which compute nodes can write too"
	return Judge("spool", spool, err, v.edit("`spool`")+demands)
}

// giveOptions is the remedy for a test job that the scheduler does not take.
const giveOptions = "give the cluster the `options` that the site demands of every job"

func (v Visit) parking(ctx context.Context) Check {
	if !v.IsHome {
		return Check{}
	}
	if _, _, err := v.Site.AsHome(ctx); errors.Is(err, backend.ErrRefused) {
		return Judge("parking", "", err, "name another cluster as `home` in the federation file")
	}
	err := v.Site.TryParking(ctx, v.Cluster.OptionSets()[0])
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return Check{}
	case errors.Is(err, backend.ErrLater):
		return warning("parking", "not tried: "+err.Error(), giveOptions)
	}
	return Judge("parking", "a held test job was parked and removed", err,
		"no peer can win while this is home; ask the site to allow that change, or submit from another cluster")
}
