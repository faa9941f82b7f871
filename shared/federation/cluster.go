package federation

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gopkg.in/yaml.v3"

	"jobrace/shared/shell"

	"jobrace/shared/scheduler"
)

var clusterKeys = []string{
	"scheduler", "ssh", "options", "drop", "variants", "partitions", "gpus", "modules",
	"paths", "env", "setup", "check", "container", "assume",
	"prepare", "prepare_inputs", "after_fetch",
	"allow", "spool", "software", "max_queued", "poll", "slots", "disabled",
}

const nameRule = "must start with a letter or digit and hold only letters, digits, _, - and ."

// isSafeName reports whether a name can go into a path, a program's name or a list with commas.
func isSafeName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return startsWithAny(name, alphanumeric) && strings.Trim(name, alphanumeric+"_-.") == ""
}

func (r *reader) cluster(entry field) Cluster {
	r.checkClusterName(entry)
	c := Cluster{
		Name:      entry.name,
		Spool:     DefaultSpool,
		MaxQueued: DefaultMaxQueued,
		Poll:      DefaultPoll,
		Slots:     DefaultSlots,
	}
	entry.name = "cluster " + strconv.Quote(c.Name)
	settings := r.fields(entry, "a mapping such as {scheduler: slurm}")
	// What other keys may hold depends on the scheduler, wherever that stands.
	for _, f := range settings {
		if f.name == "scheduler" {
			c.Scheduler = r.scheduler(f)
		}
	}
	for _, f := range settings {
		r.setting(&c, f)
	}
	if c.Scheduler == "" {
		r.failf(entry.key, `%s needs a "scheduler": slurm, htcondor, sge, host or another backend's name`, entry.name)
	}
	return c
}

func (r *reader) checkClusterName(entry field) {
	switch name := entry.name; {
	case slices.Contains(topKeys, name) && !r.hasScheduler(entry):
		r.failf(entry.key, `key %q belongs at the top level, not under "clusters"`, name)
	case slices.Contains(clusterKeys, name) && !r.hasScheduler(entry):
		r.failf(entry.key, "key %q belongs inside a cluster, so indent it under the cluster's name", name)
	case !isSafeName(name):
		r.failf(entry.key, "cluster name %q %s", name, nameRule)
	case strings.EqualFold(name, "off"):
		r.failf(entry.key, "a cluster cannot be named %q, because JOBRACE=off turns racing off", name)
	}
}

func (r *reader) setting(c *Cluster, f field) {
	switch f.name {
	case "scheduler":
	case "ssh":
		c.SSH = r.destination(f)
	case "options":
		c.Options = r.options(f, c.Scheduler)
	case "drop":
		c.Drop = list(f, r.optionName)
	case "variants":
		c.Variants = list(f, func(variant field) []string { return r.variant(variant, c.Scheduler) })
	case "partitions":
		c.Partitions = r.table(f, "{main: batch}", r.translation)
	case "gpus":
		c.GPUs = r.table(f, "{a100: nvidia_a100}", r.translation)
	case "modules":
		c.Modules = r.table(f, "{python/3.11: Python/3.11.5}", r.translation)
	case "paths":
		c.Paths = r.table(f, "{/scratch/ada: $SCRATCH}", r.mappedPath)
	case "env":
		c.Env = r.table(f, "{NAME: value}", r.variable)
	case "setup":
		c.Setup = r.script(f)
	case "check":
		c.Check = r.script(f)
	case "prepare":
		c.Prepare = r.script(f)
	case "prepare_inputs":
		c.PrepareInputs = list(f, r.relativePath)
	case "after_fetch":
		c.AfterFetch = r.script(f)
	case "container":
		c.Container = r.text(f)
	case "assume":
		c.Assume = list(f, r.text)
	case "allow":
		c.Allow = list(f, r.secretName)
	case "spool":
		c.Spool = r.remotePath(f)
	case "software":
		c.Software = r.software(f)
	case "max_queued":
		c.MaxQueued = r.count(f)
	case "poll":
		c.Poll = r.duration(f, time.Second)
	case "slots":
		if scheduler.Named(c.Scheduler).IsBatchSystem {
			r.failf(f.key, `slots does not apply to a %s cluster; did you mean "max_queued"?`, c.Scheduler)
		}
		c.Slots = r.count(f)
	case "disabled":
		c.Disabled = r.boolean(f)
	default:
		r.unknownClusterKey(f, c.Name)
	}
}

func (r *reader) unknownClusterKey(f field, cluster string) {
	switch {
	case r.hasScheduler(f):
		r.failf(f.key, `unknown key %q in cluster %q; a cluster belongs directly under "clusters", so indent it less`,
			f.name, cluster)
	case slices.Contains(topKeys, f.name):
		r.failf(f.key, "key %q belongs at the top level, not inside cluster %q", f.name, cluster)
	default:
		r.failf(f.key, "unknown key %q in cluster %q%s",
			f.name, cluster, suggestKey(f.name, clusterKeys, topKeys, "at the top level"))
	}
}

// scheduler accepts any safe name, since it may be that of a backend installed later.
func (r *reader) scheduler(f field) string {
	name := r.text(f)
	if !isSafeName(name) {
		r.failf(f.at(), "scheduler %q %s", name, nameRule)
	}
	if lower := strings.ToLower(name); slices.Contains(scheduler.Names(), lower) {
		return lower
	}
	return name
}

// destination refuses what the ssh program would read as an option or as several words.
func (r *reader) destination(f field) string {
	destination := r.text(f)
	if strings.HasPrefix(destination, "-") ||
		strings.ContainsFunc(destination, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }) {
		r.failf(f.at(), "ssh must be a host or user@host:port, not %q; put options in ~/.ssh/config", destination)
	}
	return destination
}

// options reads a list of options. Where they are command-line arguments, a stray word would be
// taken for the job's script.
func (r *reader) options(f field, kind string) []string {
	areArguments := scheduler.Named(kind).TakesArguments
	previous := ""
	return slices.Concat(list(f, func(item field) []string {
		option := r.text(item)
		switch {
		case !areArguments || strings.HasPrefix(option, "-"):
		case !strings.HasPrefix(previous, "-"):
			r.failf(item.at(), `option %q must start with "-", or follow the option that it is the value of`, option)
		case strings.HasPrefix(previous, "--") && strings.Contains(previous, "="):
			r.failf(item.at(), "%q follows %q, which already has its value; quote an option that holds a comma",
				option, previous)
		}
		words := []string{option}
		// Quotes around --name=value say that all of it is the value.
		name, _, hasValue := strings.Cut(option, "=")
		if isWhole := item.value.Style != 0 && hasValue && !strings.Contains(name, " "); areArguments && !isWhole {
			words = arguments(option)
		}
		previous = words[len(words)-1]
		return words
	})...)
}

func (r *reader) variant(f field, scheduler string) []string {
	if isNull(f.value) {
		r.failf(f.at(), "a variant is empty; write [] for one that adds no options")
	}
	f.name = "a variant"
	return r.options(f, scheduler)
}

func (r *reader) optionName(f field) string {
	name := strings.TrimLeft(r.text(f), "-")
	if name == "" || strings.Contains(name, "=") || strings.ContainsFunc(name, unicode.IsSpace) {
		r.wrongType(f, "one option's name, such as mem")
	}
	return name
}

func (r *reader) secretName(f field) string {
	name := strings.TrimPrefix(r.text(f), "$")
	if name == "" || strings.ContainsAny(name, "/~=* \t") || name[0] == '.' {
		r.failf(f.at(), "allow takes the names of variables, and %q; list a file in the top level's send", AllowScript)
	}
	return name
}

// translation takes "" for "none", but not a value that was left out.
func (r *reader) translation(_ string, entry field) string {
	if entry.value.Kind == yaml.ScalarNode && !isNull(entry.value) && entry.value.Value == "" {
		return ""
	}
	return r.text(entry)
}

func (r *reader) mappedPath(local string, entry field) string {
	if !startsWithAny(local, "/~") {
		r.failf(entry.key, "a key of paths must start with / or ~, and %q does not", local)
	}
	return r.remotePath(entry)
}

func (r *reader) remotePath(f field) string {
	path := r.text(f.tildeAsText())
	if !startsWithAny(path, "/~$") {
		r.wrongType(f, "a path that starts with /, ~ or $")
	}
	return path
}

func (r *reader) relativePath(f field) string {
	path := r.text(f)
	if startsWithAny(path, "/~$") {
		r.wrongType(f, "a path from the job's working folder or its project, such as uv.lock")
	}
	return path
}

func (r *reader) software(f field) string {
	path := r.text(f.tildeAsText())
	if slices.Contains([]string{"off", "false", "no"}, strings.ToLower(path)) {
		return SoftwareOff
	}
	if !startsWithAny(path, "/~$") {
		r.wrongType(f, "off, or a path that starts with /, ~ or $")
	}
	return path
}

func (r *reader) variable(name string, entry field) string {
	if !shell.IsName(name) {
		r.failf(entry.key, "%s is not a variable's name: use letters, digits and _, and no digit first", entry.name)
	}
	return r.verbatim(entry)
}

// script reads shell text, given whole or as a list of lines.
func (r *reader) script(f field) string {
	script := strings.Join(list(f, r.verbatim), "\n")
	// No command starts with a dash, so this was the shell's [ -d folder ].
	if f.value.Style&yaml.FlowStyle != 0 && strings.HasPrefix(script, "-") {
		r.failf(f.at(), "YAML reads [ ... ] as a list; quote the value of %s", f.name)
	}
	return script
}
