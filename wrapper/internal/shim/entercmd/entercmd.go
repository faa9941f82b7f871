// Package entercmd reads the schedulers' commands that reach into a running job: srun --jobid, condor_ssh_to_job and
// condor_tail. The shim links it, and hands a call over only if the real command would not find the job.
package entercmd

import (
	"os"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/srun"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
)

// The commands.
const (
	Srun = "srun"
	SSH  = "condor_ssh_to_job"
	Tail = "condor_tail"
)

// Has reports whether the package stands in for that command.
func Has(name string) bool { return name == Srun || name == SSH || name == Tail }

// A Call is one run of one of the commands.
type Call struct {
	// ID is the job that it names. It is empty if there is none, or if the call is for another queue than home's.
	ID string
	// Options are all others, each with its words. HTCondor's have their full names.
	Options  [][]string
	Operands []string
}

// Has reports whether the call has an option that is spelt so.
func (c Call) Has(name string) bool {
	return slices.ContainsFunc(c.Options, func(words []string) bool { return words[0] == name })
}

// Parse reads the arguments of a command that the package Has.
func Parse(name string, args []string) Call {
	if name == Srun {
		return parseSrun(args)
	}
	return parseCondor(args, condorOptions[name])
}

func parseSrun(args []string) (c Call) {
	isJobID := func(word string) bool { return strings.HasPrefix(word, "--jobi") }
	if !slices.ContainsFunc(args, isJobID) {
		return Call{}
	}
	for table := srun.Options(); len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-'; {
		if args[0] == "--" {
			break
		}
		options, used := table.Next(args)
		args = args[used:]
		for _, option := range options {
			switch name := option.Name; {
			case name == "-M" || name == "--cluster" || name == "--clusters":
				return Call{}
			case isJobID(name):
				c.ID = option.Value
			default:
				c.Options = append(c.Options, option.Words)
			}
		}
	}
	c.Operands = args
	return c
}

// condorOptions are in the order in which the commands try them. Those that end in a colon have a value.
var condorOptions = map[string][]string{
	SSH:  strings.Fields("-debug -auto-retry -remove-on-interrupt -X -x -ssh: -shells: -keygen-options:"),
	Tail: strings.Fields("-debug -auto-retry -follow -stderr -no-stdout -maxbytes:"),
}

// parseCondor leaves a call with any other option, such as -name or -help, to the real command.
func parseCondor(args, known []string) (c Call) {
	takesCommand := slices.Contains(known, "-ssh:")
	for ; len(args) > 0; args = args[1:] {
		typed := args[0]
		i := slices.IndexFunc(known, func(option string) bool { return strings.HasPrefix(option, typed) })
		switch {
		case c.ID != "" && (takesCommand || !strings.HasPrefix(typed, "-")):
			c.Operands = append(c.Operands, typed)
		case !strings.HasPrefix(typed, "-"):
			c.ID = typed
		case i < 0 || typed == "-n" || strings.HasSuffix(known[i], ":") && len(args) == 1:
			return Call{}
		case strings.HasSuffix(known[i], ":"):
			c.Options, args = append(c.Options, []string{strings.TrimSuffix(known[i], ":"), args[1]}), args[1:]
		default:
			c.Options = append(c.Options, []string{known[i]})
		}
	}
	if c.ID != "" && !strings.Contains(c.ID, ".") {
		c.ID += ".0"
	}
	return c
}

// isElsewhere reports whether a peer has the job, or may get it while the real command would be waiting.
func (c Call) isElsewhere(st store.Store, dialect string) bool {
	r, found := st.UnderWay(c.ID)
	if !found {
		return false
	}
	record, err := r.Record()
	if err != nil || record.Job.Dialect != dialect || record.Home.Place != nil {
		return false
	}
	st.AwaitDecisions([]string{r.ID()})
	state, _ := r.State(record)
	return state.Winner() != nil || c.Has("-auto-retry") && !state.Home.Status.Started
}

// Main is the shim. Every job runs srun, so a call that names no job, or its own, reads none of jobrace's files.
func Main(name string, args []string) int {
	called := machine.FindReal(name)
	if called.Path == "" {
		return machine.HandOver(name, args)
	}
	call := Parse(name, args)
	if call.ID == "" || call.ID == os.Getenv("SLURM_JOB_ID") {
		return called.Exec(args)
	}
	dialect := job.HTCondor
	if name == Srun {
		dialect = job.Slurm
	}
	if m, hasRaces := machine.WithRaces(called); hasRaces && call.isElsewhere(m.Store, dialect) {
		return machine.HandOver(name, args)
	}
	return called.Exec(args)
}
