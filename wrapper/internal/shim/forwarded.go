package shim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/shim/slurmcmd"
	"jobrace/wrapper/internal/submit/forward"
	"jobrace/wrapper/internal/submit/slurm"
)

// ReadForwarded reads a call that a job on a peer has made, whose paths are home's by now. It refuses every command
// but those that submit, list or change that scheduler's jobs.
func ReadForwarded(name string, args []string, script []byte, env []string, parent job.Job) (forward.Reading, error) {
	switch {
	case name == "sbatch":
		return slurm.ReadForwarded(args, script, env, parent.ID), nil
	case !slurmcmd.Has(name):
		return forward.Reading{}, fmt.Errorf("a job on a peer cannot run %q at home", name)
	}
	reading := forward.Reading{Lasts: name == "squeue"}
	number := regexp.MustCompile(`\b` + regexp.QuoteMeta(job.Number(parent.ID)) + `\b`)
	for _, word := range args {
		reading.Args = append(reading.Args, number.ReplaceAllLiteralString(word, parent.ID))
	}
	reading.Settings = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return !strings.HasPrefix(pair, strings.ToUpper(name)+"_")
	})
	return reading, nil
}
