package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/resources"
	"jobrace/shared/sbatch"
)

// Read takes from home's queue what partitions, plugins and wrappers have made of the request.
func (s *slurm) Read(ctx context.Context, cluster backend.Cluster, j job.Job) (job.Job, error) {
	home, err := s.sites.get(ctx, cluster)
	j.DefaultQueue = home.defaultPartition
	if err != nil || j.Dialect != job.Slurm || j.ID == "" || len(j.Components) == 0 {
		return j, err
	}
	stored, _ := s.homeJobs.LoadOrStore(clusterKey(cluster), &homeJobs{})
	jobs := stored.(*homeJobs)
	var queued map[int]homeJob
	if number(j.ID) != 0 {
		if queued, err = jobs.get(ctx, cluster, home, j.ID); err != nil {
			return j, err
		}
	}
	j.Components = slices.Clone(j.Components)
	for i := range j.Components {
		c := &j.Components[i]
		read, isQueued := queued[i]
		if !isQueued {
			foreseeTime(c, home)
			continue
		}
		if len(read) == 0 || !utf8.ValidString(fmt.Sprint(read)) {
			return j, backend.Refused(errors.New("the job's name or a file's has characters that squeue cannot show"))
		}
		if read["State"] != "PENDING" {
			// It shows what it was given, not what it asked for.
			continue
		}
		takeTime(c, read["TimeLimit"])
		takeCounts(c, read)
		takeRules(c, read)
		takeGPUs(c, read, home)
		id := j.ID
		if len(j.Components) > 1 {
			id += "+" + strconv.Itoa(i)
		}
		err := takeMemory(c, read, func(key string) (string, error) { return jobs.memoryOption(ctx, cluster, id, key) })
		if err != nil {
			return j, err
		}
	}
	// A job that was submitted from another machine has a gate at home too, which opens its files.
	if first := queued[0]; first != nil && (row{command: first["Command"]}).folder() == "" {
		j = takeFiles(j, first, home)
		j.Limits = limitsAtHome(j.Limits, j.Components[0].Options, home)
		// Limits holds all that the job has of its caller's.
		imply(&j.Components[0], job.Option{Name: "propagate", Value: "NONE"})
	}
	return j, nil
}

// imply notes a default that only Slurm can use.
func imply(c *job.Component, option job.Option) {
	if !c.Options.Has(option.Name) {
		c.Defaults = sbatch.Override(c.Defaults, job.Options{option})
	}
}

// give sets an option to what home has made of it. It is a default unless the user had given another value.
func give(c *job.Component, name, value string) {
	option := job.Option{Name: name, Value: value}
	options := sbatch.Override(c.Options, job.Options{option})
	if len(options) > len(c.Options) {
		c.Defaults = sbatch.Override(c.Defaults, job.Options{option})
	}
	c.Options = options
}

func takeTime(c *job.Component, limit string) {
	asked, set := c.Options.Get("time")
	switch _, limited := sbatch.Minutes(limit); {
	case set && minutesOf(asked) == minutesOf(limit):
	case limited:
		give(c, "time", limit)
	default:
		imply(c, noTimeLimit)
	}
}

// foreseeTime gives a job that is not queued its partition's default, which alone may keep a peer out.
func foreseeTime(c *job.Component, home site) {
	partition := home.byPartition[home.partitionsOf(c.Options)[0]]
	limit := cmp.Or(strings.TrimPrefix(partition["defaulttime"], "NONE"), partition["maxtime"])
	if !c.Options.Has("time") && limit != "" {
		takeTime(c, limit)
	}
}

// takeCounts takes CPUs, tasks and nodes. squeue estimates those that the job's other options leave open, so they are
// taken only where nothing else can have given rise to them.
func takeCounts(c *job.Component, read homeJob) {
	differs := func(name, field string) bool {
		return number(read[field]) > 0 && int(number(read[field])) != count(c.Options, name)
	}
	if differs("cpus-per-task", "cpus-per-task") && !c.Options.Has("cpus-per-gpu") && !c.Options.Has("tres-per-task") {
		give(c, "cpus-per-task", read["cpus-per-task"])
		if strings.Contains(read["tres-per-task"], "cpu") {
			// sbatch itself was given it, by a wrapper or a filter.
			c.Defaults = sbatch.Drop(c.Defaults, []string{"cpus-per-task"})
		}
	}
	if !slices.ContainsFunc(shapes, c.Options.Has) {
		if differs("nodes", "NumNodes") && number(read["NumNodes"]) == number(read["NumTasks"]) {
			give(c, "nodes", read["NumNodes"])
		} else if differs("ntasks", "NumTasks") {
			give(c, "ntasks", read["NumTasks"])
		}
	}
	// MaxMemPerCPU adds CPUs to a job that asks for much memory.
	perNode := max(count(c.Options, "cpus-per-task")*count(c.Options, "ntasks-per-node"), count(c.Options, "mincpus"))
	if int(number(read["MinCPUs"])) > perNode &&
		!slices.ContainsFunc([]string{"tres-per-task", "cpus-per-gpu"}, c.Options.Has) {
		give(c, "mincpus", read["MinCPUs"])
	}
}

// takeRules takes whether the job has its nodes to itself, and whether it may be requeued.
func takeRules(c *job.Component, read homeJob) {
	if read["exclusive"] != "" && !c.Options.Has("oversubscribe") {
		imply(c, job.Option{Name: "exclusive", Bare: true})
	}
	switch noRequeue := (job.Option{Name: "no-requeue", Bare: true}); {
	case c.Options.Has("requeue") || c.Options.Has("no-requeue"):
	case read["Requeue"] == "0":
		imply(c, noRequeue)
		c.Options = sbatch.Override(c.Options, job.Options{noRequeue})
	default:
		imply(c, job.Option{Name: "requeue", Bare: true})
	}
}

// gpuCount matches gres/gpu:TYPE:N in all of its spellings.
var gpuCount = regexp.MustCompile(`(?:^|,)(?:gres[/:])?gpu(?::[^,:=]*[^,:=0-9][^,:=]*)?(?:[:=](\d+))?(?:,|$)`)

// takeGPUs takes GPUs that the site has added, without their type, and what it gives a job for each GPU.
func takeGPUs(c *job.Component, read homeJob, home site) {
	asked := slices.ContainsFunc(c.Options, func(o job.Option) bool {
		return strings.HasPrefix(o.Name, "gpus") ||
			(o.Name == "gres" || o.Name == "tres-per-task") && strings.Contains(o.Value, "gpu")
	})
	for _, pair := range [][2]string{{"tres-per-node", "gpus-per-node"}, {"tres-per-job", "gpus"}} {
		if match := gpuCount.FindStringSubmatch(read[pair[0]]); match != nil && match[1] != "0" && !asked {
			give(c, pair[1], cmp.Or(match[1], "1"))
			asked = true
		}
	}
	if !asked {
		return
	}
	partition, _, _ := strings.Cut(read["Partition"], ",")
	own := home.byPartition[partition]
	perGPU := func(name string) string {
		// That is how slurm.conf has it.
		if value := own[strings.ToLower(name)]; value != "" {
			return value
		}
		for item := range strings.SplitSeq(own["jobdefaults"]+","+home.config["jobdefaults"], ",") {
			if value, found := strings.CutPrefix(item, name+"="); found {
				return value
			}
		}
		return ""
	}
	if cpus := perGPU("DefCpuPerGPU"); cpus != "" && !c.Options.Has("cpus-per-task") && !c.Options.Has("cpus-per-gpu") {
		give(c, "cpus-per-gpu", cpus)
	}
	size := perGPU("DefMemPerGPU")
	if size != "" && !slices.ContainsFunc(c.Options, func(o job.Option) bool { return isMemory(o.Name) }) {
		give(c, "mem-per-gpu", size+"M")
	}
}

// takeMemory calls optionFor, with a key that is the same for jobs that home treats alike,
// if the amount is not the user's.
func takeMemory(c *job.Component, read homeJob, optionFor func(key string) (string, error)) error {
	var asked job.Option
	for _, option := range c.Options {
		if isMemory(option.Name) {
			asked = option
		}
	}
	size := resources.Mebibytes(read["MinMemory"])
	switch {
	case asked.Name == "mem-per-gpu" || asked.Name != "" && (size == 0 || resources.Mebibytes(asked.Value) == size):
	case size == 0:
		// The job gets all of a node's memory, or the site does not share memory out, which comes to the same.
		imply(c, wholeMemory)
	default:
		name, err := optionFor(fmt.Sprint(asked, read["Partition"], " ", size))
		if err != nil {
			return err
		}
		give(c, name, strconv.Itoa(size)+"M")
	}
	return nil
}

// takeFiles takes the job's name, folder and files. Releases differ in how they show a file that was not named.
func takeFiles(j job.Job, read homeJob, home site) job.Job {
	options, dir := j.Components[0].Options, filepath.Clean(read["WorkDir"])
	var changed job.Options
	if read["Name"] != j.Name {
		changed = append(changed, job.Option{Name: "job-name", Value: read["Name"]})
	}
	if dir != j.Dir && filepath.IsAbs(dir) {
		changed = append(changed, job.Option{Name: "chdir", Value: dir})
	}
	whole := func(name string) string {
		if filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(dir, name)
	}
	for _, file := range []struct {
		option, field string
		unnamed       []string
	}{
		{"input", "StdIn", []string{"/dev/null"}},
		{"output", "StdOut", []string{"slurm-%j.out", "slurm-%A_%a.out", "slurm-" + read["JobID"] + ".out"}},
		{"error", "StdErr", []string{read["StdOut"]}},
	} {
		shown := read[file.field]
		expected := file.unnamed
		if name, _ := options.Get(file.option); name != "" {
			expected = []string{name}
		}
		isShown := func(name string) bool { return whole(name) == whole(shown) }
		if shown != "" && shown != "(null)" && !slices.ContainsFunc(expected, isShown) {
			changed = append(changed, job.Option{Name: file.option, Value: shown})
		}
	}
	if !options.Has("open-mode") && home.appends() {
		changed = append(changed, job.Option{Name: "open-mode", Value: "append"})
	}
	if changed == nil {
		return j
	}
	return sbatch.WithOptions(j, changed, read["UserName"])
}
