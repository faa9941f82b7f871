//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// An engine reads a job's files as soon as the queue says that it is over. So must these tests.

func TestARowSaysCompletedOnlyWhenTheFilesAreHome(t *testing.T) {
	u := newUser(t, homeAnd("alpha", "gamma"))
	u.admin("busy", "alpha")
	u.write("job.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+"echo result >out.txt; printf 0 >.exitcode\n")
	id := u.sbatch("job.sh")
	poll := "squeue --noheader -o '%i %t' -t all -p main -u $USER | grep '^" + id + " '; " +
		"cat out.txt .exitcode 2>/dev/null"
	u.awaitOutput(poll, id+" R\n")
	u.release()
	u.await("the end", func() bool {
		row, files, _ := strings.Cut(u.try(poll).Stdout, "\n")
		if row != id+" R" && row != id+" CG" && (row != id+" CD" || files != "result\n0") {
			t.Fatalf("saw %q and the files %q", row, files)
		}
		return row == id+" CD"
	})
	u.expectRuns(id, "gamma")
}

func TestAHeterogeneousJobKeepsItsRowsUntilTheFilesAreHome(t *testing.T) {
	u := newUser(t, homeAnd("alpha", "gamma"))
	u.admin("busy", "alpha")
	u.write("job.status", "submitted\n")
	u.write("job.sh", "#!/bin/bash\n#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\n"+u.noteRun()+u.awaitRelease()+
		"echo succeeded >>job.status\n")
	id := u.sbatch("job.sh")
	u.awaitOutput("squeue -h -j "+id+" | awk '{print $1, $5}' | sort", id+"+0 R\n"+id+"+1 R\n")
	u.release()
	var seen string
	u.await("the rows go", func() bool {
		seen = u.run("squeue -h -j " + id + "; cat job.status")
		return !strings.Contains(seen, id+"+")
	})
	if seen != "submitted\nsucceeded\n" {
		t.Errorf("saw %q", seen)
	}
	u.expectRuns(id, "gamma")
}
