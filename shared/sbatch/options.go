// Package sbatch reads what Slurm's sbatch reads: its command line, environment and script directives.
// It does not judge values; the real command does that.
package sbatch

import (
	"fmt"
	"strings"

	"jobrace/shared/getopt"
)

// A Class says what becomes of an option when a job goes to another cluster.
type Class int

// The classes of options.
const (
	// Portable options go along as they are.
	Portable Class = iota
	// Mapped options go along under the other cluster's names.
	Mapped
	// Path options name files, or say how to open them. The gate carries them out.
	Path
	// Site options mean something only at home and are left off.
	Site
	// Timing options say when the job may start. Home decides that for all clusters.
	Timing
	// Client options steer the command and not the job.
	Client
	// Query options make the command print something and submit nothing.
	Query
	// StaysHome options keep the job out of any race.
	StaysHome
)

const none, optional, required = getopt.None, getopt.Optional, getopt.Required

// A Spec describes one option.
type Spec struct {
	Name  string
	Class Class
	// Why completes the sentence "--NAME ..." for an option that keeps the job home.
	Why string

	short    byte
	argument getopt.Argument
	// env names the option's variables; "*" is SBATCH_ and the name in capitals.
	env string
	// since is the release that added it, as 2411 for 24.11, or 0 if 22.05 has it.
	since int
}

const (
	namesNodes   = "names nodes of home"
	needsHome    = "needs a facility of home"
	changesUser  = "runs the job as another user or group"
	picksCluster = "picks the cluster itself"
)

// specs lists the options of every release from 22.05 to 26.05, and those announced for 26.11.
var specs = []Spec{
	{Name: "account", short: 'A', argument: required, env: "*", Class: Site},
	{Name: "acctg-freq", argument: required, env: "*", Class: Site},
	{Name: "array", short: 'a', argument: required, env: "SBATCH_ARRAY_INX", Class: Timing},
	{Name: "autocomplete", since: 2302, argument: required, Class: Query},
	{Name: "batch", argument: required, env: "*"},
	{Name: "bb", argument: required, env: "SBATCH_BURST_BUFFER", Class: StaysHome, Why: needsHome},
	{Name: "bbf", argument: required, Class: StaysHome, Why: needsHome},
	{Name: "begin", short: 'b', argument: required, Class: Timing},
	{Name: "chdir", short: 'D', argument: required, Class: Path},
	{Name: "cluster-constraint", argument: required, env: "*", Class: StaysHome, Why: picksCluster},
	{Name: "clusters", short: 'M', argument: required, env: "SLURM_CLUSTERS *", Class: StaysHome, Why: picksCluster},
	{Name: "comment", argument: required},
	{Name: "consolidate-segments", since: 2511, env: "*"},
	{Name: "constraint", short: 'C', argument: required, env: "*"},
	{Name: "container", argument: required, env: "*", Class: StaysHome, Why: needsHome},
	{Name: "container-id", since: 2302, argument: required, env: "*", Class: StaysHome, Why: needsHome},
	{Name: "container-type", since: 2605, argument: required, env: "*", Class: StaysHome, Why: needsHome},
	{Name: "context", argument: required, Class: StaysHome, Why: needsHome},
	{Name: "contiguous"},
	{Name: "core-spec", short: 'S', argument: required, env: "*"},
	{Name: "cores-per-socket", argument: required},
	{Name: "cpu-freq", argument: required, env: "SBATCH_CPU_FREQ_REQ"},
	{Name: "cpus-per-gpu", argument: required, env: "*"},
	{Name: "cpus-per-task", short: 'c', argument: required},
	{
		Name:     "deadline",
		argument: required,
		Class:    StaysHome,
		Why:      "would end the placeholder while a peer runs the job",
	},
	{Name: "delay-boot", argument: required, env: "*"},
	{Name: "dependency", short: 'd', argument: required, Class: Timing},
	{Name: "distribution", short: 'm', argument: required, env: "*"},
	{Name: "error", short: 'e', argument: required, env: "*", Class: Path},
	{Name: "exclude", short: 'x', argument: required, Class: Site},
	{Name: "exclusive", argument: optional, env: "*"},
	{Name: "export", argument: required, env: "*", Class: Mapped},
	{Name: "export-file", argument: required, Class: StaysHome, Why: "sets an environment that jobrace cannot read"},
	{Name: "external", since: 2505, Class: StaysHome, Why: needsHome},
	{Name: "extra", since: 2302, argument: required, Class: Site},
	{Name: "extra-node-info", short: 'B', argument: required},
	{Name: "get-user-env", argument: optional, env: "*"},
	{Name: "gid", argument: required, Class: StaysHome, Why: changesUser},
	{Name: "gpu-bind", argument: required, env: "*"},
	{Name: "gpu-freq", argument: required, env: "*"},
	{Name: "gpus", short: 'G', argument: required, env: "*", Class: Mapped},
	{Name: "gpus-per-node", argument: required, env: "*", Class: Mapped},
	{Name: "gpus-per-socket", argument: required, env: "*", Class: Mapped},
	{Name: "gpus-per-task", argument: required, env: "*", Class: Mapped},
	{Name: "gres", argument: required, env: "*", Class: Mapped},
	{Name: "gres-flags", argument: required, env: "*"},
	{Name: "help", short: 'h', Class: Query},
	{Name: "hint", argument: required, env: "SLURM_HINT *"},
	{Name: "hold", short: 'H', Class: Timing},
	{Name: "ignore-pbs", env: "*", Class: Client},
	{Name: "input", short: 'i', argument: required, env: "*", Class: Path},
	{Name: "job-name", short: 'J', argument: required, env: "*", Class: Mapped},
	{Name: "kill-on-invalid-dep", argument: required, Class: Timing},
	{Name: "licenses", short: 'L', argument: required},
	{Name: "mail-type", argument: required, Class: Site},
	{Name: "mail-user", argument: required, Class: Site},
	{Name: "mcs-label", argument: required, Class: Site},
	{Name: "mem", argument: required, env: "SBATCH_MEM_PER_NODE"},
	{Name: "mem-bind", argument: required, env: "*"},
	{Name: "mem-per-cpu", argument: required, env: "*"},
	{Name: "mem-per-gpu", argument: required, env: "*"},
	{Name: "mem-update", since: 2605, argument: required},
	{Name: "mincpus", argument: required},
	{Name: "network", argument: required, env: "*"},
	{Name: "nice", argument: optional},
	{Name: "no-kill", short: 'k', argument: optional, env: "*"},
	{Name: "no-requeue", env: "*"},
	{Name: "nodefile", short: 'F', argument: required, Class: StaysHome, Why: namesNodes},
	{Name: "nodelist", short: 'w', argument: required, Class: StaysHome, Why: namesNodes},
	{Name: "nodes", short: 'N', argument: required},
	{Name: "ntasks", short: 'n', argument: required},
	{Name: "ntasks-per-core", argument: required},
	{Name: "ntasks-per-gpu", argument: required},
	{Name: "ntasks-per-node", argument: required},
	{Name: "ntasks-per-socket", argument: required},
	{Name: "ntasks-per-tres", argument: required},
	{Name: "oom-kill-step", since: 2411, argument: optional},
	{Name: "open-mode", argument: required, env: "*", Class: Path},
	{Name: "output", short: 'o', argument: required, env: "*", Class: Path},
	{Name: "overcommit", short: 'O', env: "*"},
	{Name: "oversubscribe", short: 's'},
	{Name: "parsable", Class: Client},
	{Name: "partition", short: 'p', argument: required, env: "*", Class: Mapped},
	{Name: "power", argument: required, env: "*", Class: Site},
	{Name: "prefer", argument: required, Class: Site},
	{Name: "priority", argument: required, Class: Site},
	{Name: "profile", argument: required, env: "*", Class: Site},
	{Name: "propagate", argument: optional},
	{Name: "qos", short: 'q', argument: required, env: "*", Class: Site},
	{Name: "quiet", short: 'Q', Class: Client},
	{Name: "reboot", Class: Site},
	{Name: "requeue", argument: optional, env: "*"},
	{Name: "reservation", argument: required, env: "*", Class: StaysHome, Why: "names a reservation of home"},
	{Name: "resources", since: 2511, argument: required, Class: StaysHome, Why: needsHome},
	{Name: "resv-ports", since: 2405, argument: optional},
	{Name: "runtime", since: 2611, argument: required, env: "*", Class: StaysHome, Why: needsHome},
	{Name: "segment", since: 2405, argument: required, env: "SBATCH_SEGMENT_SIZE"},
	{Name: "signal", argument: required, env: "*"},
	{Name: "sockets-per-node", argument: required},
	{Name: "spread-job", env: "*"},
	{Name: "spread-segments", since: 2511, env: "*"},
	{Name: "stepmgr", since: 2405},
	{Name: "switches", argument: required, env: "SBATCH_REQ_SWITCH"},
	{Name: "test-only", Class: Query},
	{Name: "thread-spec", argument: required, env: "*"},
	{Name: "threads-per-core", argument: required, env: "*"},
	{Name: "time", short: 't', argument: required, env: "SBATCH_TIMELIMIT"},
	{Name: "time-min", argument: required},
	{Name: "tmp", argument: required},
	{Name: "tres-bind", since: 2311, argument: required, env: "*"},
	{Name: "tres-per-task", since: 2302, argument: required, env: "*", Class: Mapped},
	{Name: "uid", argument: required, Class: StaysHome, Why: changesUser},
	{Name: "usage", Class: Query},
	{Name: "use-min-nodes", env: "*"},
	{Name: "verbose", short: 'v', env: "SBATCH_DEBUG", Class: Client},
	{Name: "version", short: 'V', Class: Query},
	{Name: "wait", short: 'W', env: "*", Class: Client},
	{Name: "wait-all-nodes", argument: required, env: "*"},
	{Name: "wckey", argument: required, env: "*", Class: Site},
	{Name: "wrap", argument: required, Class: Client},
}

var aliases = map[string]string{"cluster": "clusters", "tasks-per-node": "ntasks-per-node"}

// An UnknownOptionError names an option that is not in the table: a mistake, or a site's own addition.
type UnknownOptionError struct{ Option string }

func (e UnknownOptionError) Error() string {
	return fmt.Sprintf("jobrace does not know the option %s", e.Option)
}

// Lookup finds an option by its full name, its letter, or a prefix that no other option has in some release.
func Lookup(name string) (Spec, bool) {
	if len(name) == 1 {
		return lookupShort(name[0])
	}
	return lookupLong(name)
}

func lookupShort(letter byte) (Spec, bool) {
	for _, spec := range specs {
		if spec.short == letter && letter != 0 {
			return spec, true
		}
	}
	return Spec{}, false
}

// lookupLong gives a shared prefix to the oldest option: a release that has the others too rejects it.
func lookupLong(name string) (Spec, bool) {
	if full, found := aliases[name]; found {
		name = full
	}
	var match Spec
	matches := 0
	for _, spec := range specs {
		if spec.Name == name {
			return spec, true
		}
		switch {
		case !strings.HasPrefix(spec.Name, name):
		case matches == 0 || spec.since < match.since:
			match, matches = spec, 1
		case spec.since == match.since:
			matches++
		}
	}
	for alias, full := range aliases {
		if matches == 0 && strings.HasPrefix(alias, name) {
			return lookupLong(full)
		}
	}
	return match, matches == 1
}

func (s Spec) variables() []string {
	regular := "SBATCH_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
	return strings.Fields(strings.ReplaceAll(s.env, "*", regular))
}
