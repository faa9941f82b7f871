// Package federation reads the file that lists a user's clusters.
package federation

import (
	"cmp"
	"time"
)

// Defaults for keys that the file leaves out.
const (
	DefaultHeadStart   = 5 * time.Second
	DefaultGateTimeout = 60 * time.Second
	DefaultPoll        = 60 * time.Second
	DefaultPullEvery   = 3 * time.Minute
	DefaultMaxQueued   = 20
	DefaultSlots       = 1
	DefaultMaxSend     = 1 << 30
	DefaultMaxFiles    = 50_000
	DefaultSpool       = "~/.jobrace"
)

// AllowScript in a cluster's Allow lets a job go there whose script or arguments hold a secret.
const AllowScript = "script"

// SoftwareOff as a cluster's Software says that no environment may be carried there.
const SoftwareOff = "off"

// A Federation is a checked file with its defaults filled in.
// Race records hold a copy, so the JSON names are a stored format.
type Federation struct {
	// Path is the file that this was read from.
	Path string `json:"path"`
	// Home is empty unless the file names one.
	Home        string        `json:"home,omitempty"`
	HeadStart   time.Duration `json:"head_start"`
	GateTimeout time.Duration `json:"gate_timeout"`
	Placeholder bool          `json:"placeholder"`
	// Send and Fetch hold paths on this machine, each absolute or starting with ~.
	Send  []string `json:"send,omitempty"`
	Fetch []string `json:"fetch,omitempty"`
	// MaxSend, in bytes, and MaxFiles bound the copy of one folder. Zero stands for the default.
	MaxSend  int64 `json:"max_send,omitempty"`
	MaxFiles int   `json:"max_files,omitempty"`
	// PullEvery is the time between two pulls of the files that grow. Zero stands for the default.
	PullEvery time.Duration `json:"pull_every,omitempty"`
	PullsOff  bool          `json:"pulls_off,omitempty"`
	// Clusters are in the file's order.
	Clusters []Cluster `json:"clusters"`
}

// A Cluster is one entry under clusters.
type Cluster struct {
	Name      string `json:"name"`
	Scheduler string `json:"scheduler"`
	// SSH is empty for this machine.
	SSH        string            `json:"ssh,omitempty"`
	Options    []string          `json:"options,omitempty"`
	Drop       []string          `json:"drop,omitempty"`
	Variants   [][]string        `json:"variants,omitempty"`
	Partitions map[string]string `json:"partitions,omitempty"`
	GPUs       map[string]string `json:"gpus,omitempty"`
	Modules    map[string]string `json:"modules,omitempty"`
	// Paths maps a folder here (absolute, or starting with ~) to one there, which is expanded there.
	Paths map[string]string `json:"paths,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Setup string            `json:"setup,omitempty"`
	Check string            `json:"check,omitempty"`
	// Prepare holds shell lines for the login node, which run again when one of PrepareInputs has changed.
	// Those are patterns of relative paths.
	Prepare       string   `json:"prepare,omitempty"`
	PrepareInputs []string `json:"prepare_inputs,omitempty"`
	// AfterFetch holds shell lines for this machine, which run when a job's results have come from there.
	AfterFetch string `json:"after_fetch,omitempty"`
	// Container is the command, in shell words, that runs a program in an image there.
	Container string `json:"container,omitempty"`
	// Assume names the paths, commands and modules that need not be looked for there. "*" stands for all.
	Assume []string `json:"assume,omitempty"`
	// Software is the folder for carried environments, which is expanded there, or SoftwareOff.
	// Empty stands for software/ in the spool.
	Software string `json:"software,omitempty"`
	// Allow names the secret variables that the cluster may have, and may hold AllowScript.
	Allow     []string      `json:"allow,omitempty"`
	Spool     string        `json:"spool"`
	MaxQueued int           `json:"max_queued"`
	Poll      time.Duration `json:"poll"`
	Slots     int           `json:"slots"`
	Disabled  bool          `json:"disabled,omitempty"`
}

// Cluster returns the entry with that name.
func (f *Federation) Cluster(name string) (Cluster, bool) {
	for _, c := range f.Clusters {
		if c.Name == name {
			return c, true
		}
	}
	return Cluster{}, false
}

// PullPeriod returns the time between two walks of a running job's folder, and whether the files that grow are to
// come home by themselves.
func (f *Federation) PullPeriod() (every time.Duration, wanted bool) {
	return cmp.Or(f.PullEvery, DefaultPullEvery), !f.PullsOff
}

// Names lists the clusters in the file's order.
func (f *Federation) Names() []string {
	names := make([]string, len(f.Clusters))
	for i, c := range f.Clusters {
		names[i] = c.Name
	}
	return names
}

// OptionSets returns the options of each sibling that the cluster gets: one set, or one for each variant.
func (c Cluster) OptionSets() [][]string {
	if len(c.Variants) == 0 {
		return [][]string{c.Options}
	}
	sets := make([][]string, len(c.Variants))
	for i, variant := range c.Variants {
		sets[i] = append(append([]string(nil), c.Options...), variant...)
	}
	return sets
}
