package slurm

import (
	"strings"
	"testing"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/submit/forward"
)

// The SLURM_JOB_ID of the task 12_7 is 1200000019.
func TestATasksNumberIsItsNameInAnyDependency(t *testing.T) {
	for _, c := range []struct{ args, directive, want string }{
		{"-d afterok:3:1200000019 a", "", "afterok:3,afterok:12_7"},
		{"--dependency=singleton,afterany:1200000019 a", "", "singleton,afterany:12_7"},
		{"-d1200000019 a", "", "afterany:12_7"},
		{"a", "#SBATCH -d after:1200000019+5?afterok:3", "after:12_7+5?afterok:3"},
		{"a -d afterok:1200000019", "", ""},
	} {
		f := &Frontend{origin: &forward.Origin{Parent: "12_7"}}
		script := []byte("#!/bin/sh\n" + c.directive + "\n")
		f.Request = sbatch.Resolve(sbatch.ParseArgs(strings.Fields(c.args)), script, sbatch.Caller{User: userName})
		if f.nameParent(); f.dependency().String() != c.want || f.hasOwnTerms != (c.want != "") {
			t.Errorf("%s %s gives %q, want %q", c.args, c.directive, f.dependency(), c.want)
		}
	}
}
