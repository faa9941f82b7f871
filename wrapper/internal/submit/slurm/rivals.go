package slurm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// Ties is the first argument of machine.RemoteCommand for reading a job's code, which a shim cannot. It takes a Code
// in JSON, and prints the paths through which the job works together with others, with a NUL after each.
const Ties = "ties"

// Code is a job, with the parts that its own JSON leaves out.
type Code struct {
	Job    job.Job
	Script []byte
	Env    []string
}

// followRivals makes the job depend on the end of each that has one of its files on a peer.
func (f *Frontend) followRivals(loans []store.Loan) error {
	f.followParent()
	if loans == nil || f.Request.Has("clusters") {
		return nil
	}
	j := f.Request.Job
	tied, err := tiedPaths(j)
	if err != nil {
		return fmt.Errorf("cannot tell whether the job uses the files of job %s, which runs on %s: %w",
			loans[0].ID, loans[0].Cluster, err)
	}
	dependency := f.dependency()
	earlier, _ := j.Follows()
	for _, loan := range loans {
		i := slices.IndexFunc(loan.Paths, func(name string) bool { return slices.Contains(tied, name) })
		isBeside := f.Prepared.Rules.HomeOut && f.Prepared.Ground() == loan.Cluster
		// A parent that waits for this job's end has handed its files over.
		isAwaited := f.isParent(loan.ID) && f.Request.Has("wait")
		if i < 0 || isBeside || isAwaited || slices.Contains(earlier, loan.ID) {
			continue
		}
		rival := fmt.Sprintf("job %s uses %s on %s",
			loan.ID, ui.Printable(strings.TrimPrefix(loan.Paths[i], j.Dir+"/")), loan.Cluster)
		if dependency.Any {
			return fmt.Errorf("%s, so this job must wait for its end, which a --dependency with ? cannot say", rival)
		}
		if !f.isQuiet() && !f.isParent(loan.ID) {
			ui.Warn("%s, so this job waits for its end", rival)
		}
		earlier = append(earlier, loan.ID)
		dependency.Terms = append(dependency.Terms, sbatch.Term{Kind: "afterany", Job: loan.ID})
		f.setDependency(dependency)
	}
	return nil
}

func (f *Frontend) dependency() sbatch.Dependency {
	return sbatch.ParseDependency(f.Request.Job.Components[0].Options.Value("dependency"))
}

// setDependency changes the prepared record too, which shares the components, and so tells the agent which jobs
// take turns.
func (f *Frontend) setDependency(dependency sbatch.Dependency) {
	first := &f.Request.Job.Components[0]
	first.Options = sbatch.Override(first.Options, job.Options{{Name: "dependency", Value: dependency.String()}})
	f.hasOwnTerms = true
}

func tiedPaths(j job.Job) ([]string, error) {
	encoded, err := json.Marshal(Code{j, j.Script, j.Env})
	if err != nil {
		return nil, err
	}
	ask, err := machine.Remote(Ties)
	if err != nil {
		return nil, err
	}
	ask.Stdin, ask.Stderr = bytes.NewReader(encoded), os.Stderr
	paths, err := ask.Output()
	return strings.Split(string(paths), "\x00"), err
}
