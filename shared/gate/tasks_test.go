package gate_test

import (
	"os"
	"path/filepath"
	"testing"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

func TestEachTaskAtHomeHasItsOwnFolderAndTheNamesOfATaskOnAPeer(t *testing.T) {
	r := newRig(t, "#!/bin/bash\necho $JOBRACE_ID $GIVEN; echo trouble >&2; exit 3", func(a *gate.Attempt) {
		a.AsHome, a.Job.Array, a.Job.Env = true, &job.Array{Indices: job.IndicesOf(7, 8, 19)}, []string{"GIVEN=yes"}
		a.Job.Components = []job.Component{{}}
		a.Job.Stdout += " %A_%a-%j-%5j-%4A-%3a-%b-%2b-%%a-%N"
		a.Job.Stderr = job.Literal(a.Folder) + "/stderr"
	})
	for _, name := range []string{"42_8", "42_19"} {
		if status := r.finish(r.start("ID=" + name)); status != 3 {
			t.Fatalf("%s ended with %d", name, status)
		}
	}
	begun, err := gate.BegunTasks(t.Context(), r.runner, r.attempt.Folder)
	if seen := r.signals(); err != nil || begun.String() != "8,19" || seen != (gate.Signals{Turns: 2}) {
		t.Fatal(begun, seen, err)
	}
	for index := range begun.All() {
		task, folder := sbatch.Task(r.attempt.Job, index), gate.TaskFolder(r.attempt.Folder, index)
		output, _ := os.ReadFile(task.Stdout.Expand(task.ID, "n7"))
		errors, _ := os.ReadFile(filepath.Join(folder, "stderr"))
		all, err := gate.Observe(t.Context(), r.runner, []string{folder})
		if seen := all[folder]; err != nil || seen.Start != gate.Began || seen.ExitCode != 3 ||
			string(output) != task.ID+" yes\n" || string(errors) != "trouble\n" ||
			gate.ArrayFolder(folder) != r.attempt.Folder {
			t.Errorf("task %d: %+v, %q, %q, %v", index, seen, output, errors, err)
		}
	}
}
