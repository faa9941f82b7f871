// Package job is the model of a job and its state that the shims, the agent and the backends share.
// Race records hold these types, so their JSON names are a stored format.
package job

import (
	"bytes"
	"strings"
)

// The dialects.
const (
	// Slurm is the Dialect of a job whose options are sbatch's.
	Slurm = "slurm"
	// HTCondor is the Dialect of a job whose options are submit commands, with all macros expanded.
	// Its Script only names the program. Package crossover makes one that runs it.
	HTCondor = "htcondor"
)

// A Job is what the user submitted. Its paths are absolute: home's in a race record, and the
// receiving cluster's by the time that a backend is asked to submit it.
type Job struct {
	// ID is the id that home gave it; it is empty until then.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Dialect names the scheduler in whose terms the options are written.
	Dialect string `json:"dialect"`
	// Origin is the dialect that a backend has translated it from, if it has.
	Origin string `json:"-"`
	// Components has one element unless the job is heterogeneous.
	Components []Component `json:"components"`
	// DefaultQueue is the partition that home gives a job that names none.
	DefaultQueue string `json:"default_queue,omitempty"`

	Script []byte   `json:"-"`
	Args   []string `json:"args,omitempty"`
	// Env holds NAME=value pairs to set on top of the cluster's own environment.
	Env   []string `json:"-"`
	Umask uint32   `json:"umask"`
	// Limits are the soft resource limits that the script starts with. Those not listed are the node's own.
	Limits []Limit `json:"limits,omitempty"`

	Dir       string `json:"dir"`
	SubmitDir string `json:"submit_dir"`
	// An empty Stdin is no input. An empty Stderr goes where Stdout goes.
	Stdin  Pattern `json:"stdin,omitempty"`
	Stdout Pattern `json:"stdout"`
	Stderr Pattern `json:"stderr,omitempty"`
	Append bool    `json:"append,omitempty"`

	// Inputs and Outputs are the files and folders that the job declares. They travel wherever they lie.
	Inputs  []string `json:"inputs,omitempty"`
	Outputs []string `json:"outputs,omitempty"`

	// At most one of these is set. An array's file names keep the fields that differ from task to task.
	Array *Array `json:"array,omitempty"`
	Task  *Task  `json:"task,omitempty"`
}

// A Component is one request for resources.
type Component struct {
	Options Options `json:"options,omitempty"`
	// Defaults are what home's scheduler chose where the user had not. Options repeats those that are plain amounts.
	// The others, such as all of a node's memory, may be ignored by a scheduler that has no such thing.
	Defaults Options `json:"defaults,omitempty"`
}

// A Limit is one of setrlimit(2), named without RLIMIT_ and in its unit there.
type Limit struct {
	Name string `json:"name"`
	// Soft is negative for no limit.
	Soft int64 `json:"soft"`
}

// An Option is a setting under its full name, without dashes.
type Option struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Bare says that no value was given, not even an empty one.
	Bare bool `json:"bare,omitempty"`
}

// Options are in the order in which they take effect.
type Options []Option

// Get returns the last value of the named option.
func (o Options) Get(name string) (string, bool) {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Name == name {
			return o[i].Value, true
		}
	}
	return "", false
}

// Value is Get for a caller to whom an option that is not set is an empty one.
func (o Options) Value(name string) string {
	value, _ := o.Get(name)
	return value
}

// Has reports whether the named option is set.
func (o Options) Has(name string) bool {
	_, found := o.Get(name)
	return found
}

// Interpreter returns the words of the script's #! line as Linux splits it: a program and at most
// one argument. It returns nil for a script without one.
func (j Job) Interpreter() []string {
	line, _, _ := bytes.Cut(j.Script, []byte("\n"))
	rest, found := strings.CutPrefix(string(line), "#!")
	rest = strings.Trim(rest, " \t")
	if !found || rest == "" {
		return nil
	}
	if i := strings.IndexAny(rest, " \t"); i >= 0 {
		return []string{rest[:i], strings.TrimLeft(rest[i:], " \t")}
	}
	return []string{rest}
}

// Variables returns NAME=value pairs by name. The last of a name counts.
func Variables(pairs ...string) map[string]string {
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}
