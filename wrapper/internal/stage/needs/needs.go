// Package needs reads a job's script, without running it, for what the job needs on a cluster.
// It follows the script into the programs, settings and lists that it names. Of a name that is computed at run time
// it sees the part that is spelt out.
package needs

import (
	"cmp"
	"maps"
	"slices"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/environ"
)

// A Scan is one job on its way to one cluster.
type Scan struct {
	// Job is in home's terms, with all of its variables.
	Job     job.Job
	Cluster federation.Cluster
	// HomeLogin is a fresh login's environment at home, and PeerEnv what the job starts with there.
	HomeLogin, PeerEnv []string
	// Preloaded holds the lines that run before the script there.
	Preloaded string
	// Travels reports whether the job will see home's version of a file, which is then read. If not, it is the
	// cluster's own software or dot-file.
	Travels func(home string) bool
}

// Requirements is what a Scan finds. Paths and scripts are in home's terms, but for the steps of the cluster's setup.
type Requirements struct {
	Paths []Path
	// Steps are in the script's order.
	Steps []Step
	// Prelude counts the steps that come from the cluster's setup. It is -1 if they do not tell all that it does.
	Prelude int
	// Software holds the environments that the job enters, and the commands and packages outside the system that it
	// finds without a path.
	Software []string
	// Spelling holds the files, other than the job's script, that spell out an absolute path that is not the system's.
	Spelling []string
	// Overwritten holds the files that the shell writes afresh, with * for what is computed.
	Overwritten []string
	// Absent holds the paths that the job spells in full and Unknown the commands that it runs, if this machine
	// lacks them.
	Absent, Unknown []string
	// Unread holds the files that were too long or too many to be read to their end. The job's script is "".
	Unread []string
	// Spack holds the arguments of each call of spack, or nil for one that computes them.
	Spack [][]string
	// Unbuilt holds the environments that would have to be made first.
	Unbuilt []Unbuilt
	// Walked holds the names that one of Walkers is given.
	Walked []string
	// Tie says why the job can work only at home.
	Tie string
	// Submits says where it calls sbatch, if it does.
	Submits string
}

// A Path is something that the job touches. One Home may come several times, with another New or Output.
type Path struct {
	// Home is the path if it exists, or else the nearest folder above it that does.
	Home string
	// New is the whole name, if that is known and does not exist yet.
	New string
	// Role is what it is to the job, if not data.
	Role string
	// Output says that nothing is needed of what Home holds now.
	Output bool
	// Target says that the job's words suggest that it writes there, as --out and mkdir do. It may also read there.
	Target bool
	// Partial says that Home is only the known start of a computed name, and is not named whole.
	Partial bool
	// Entered says that the job goes there, or takes modules or commands from it.
	Entered bool
	// Optional says that only a branch names it which adapts to the cluster or has a fallback.
	Optional bool
	// Ambient says that it is only the value of Variable, which the job inherits and its code never names.
	Ambient  bool
	Variable string
	// In is the file that spells it out, if that is not the job's script.
	In string
	// Unset names a variable in it that the cluster does not have.
	Unset string
}

// Roles of a Path.
const (
	Interpreter = "the interpreter"
	Program     = "the program"
	Sourced     = "the sourced file"
	// Editable is a folder that an editable install puts on the path of the job's Python.
	Editable = "the editable install"
)

// A Step is a command that may be run on a login node: it only changes or examines the environment.
type Step struct {
	Script string
	// Need is empty for a step that may fail. Name is what is needed, as home calls it.
	Need Need
	Name string
	// Activated is the environment that the command came from at home, for an Inherited need.
	Activated string
}

// A Need is what a Step makes sure of.
type Need string

// The needs.
const (
	Module      Need = "module"
	Command     Need = "command"
	Environment Need = "conda environment"
	Package     Need = "Spack package"
	// Inherited is a command of an environment that was active at submission, and that the script does not activate.
	Inherited Need = "inherited"
)

// Find reads the cluster's setup and then the job.
func (s Scan) Find() Requirements {
	s.Job = engine.AsRun(s.Job)
	peer := environ.Parse(s.PeerEnv)
	setup := s.newReader(peer, peer)
	setup.onPeer = true
	setup.shell(s.Preloaded)

	r := s.newReader(environ.Parse(slices.Concat(s.HomeLogin, s.Job.Env)), peer)
	r.Steps, r.Prelude, r.software = setup.Steps, len(setup.Steps), setup.software
	r.environment = ""
	if setup.opaque {
		r.Prelude = -1
	}
	for _, variable := range slices.Sorted(maps.Keys(peer)) {
		if name, isFunction := environ.Function(variable); isFunction && !setsUp[name] && peer[variable] != "" {
			r.define(name, r.home[variable])
		}
	}
	for name := range setup.assigned {
		peer[name] = anything
	}
	r.assigned["SLURM_SUBMIT_DIR"] = plain(s.Job.SubmitDir)
	r.assigned["SLURM_JOB_NAME"] = plain(cmp.Or(s.Job.Name, anything))
	var args []word
	for _, arg := range s.Job.Args {
		args = append(args, r.literal("", arg)...)
	}
	r.byFirstLine(string(s.Job.Script), args)
	r.arguments(args, use{})
	for _, input := range append([]string{s.Job.Stdin.Expand(fresh, anything)}, s.Job.Inputs...) {
		r.note(word{text: input}, use{isInput: true, notRun: true})
	}
	r.inherited()
	return r.Requirements
}
