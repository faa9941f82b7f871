package shim

import (
	"bytes"
	"io"
	"os"
	"slices"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/shim/slurmview"
	"jobrace/wrapper/internal/store"
)

// withRoom runs a submission, whose error output it passes on. Placeholders that outlive their jobs count against the
// user's submit limit, as those jobs would not. So if that limit refuses it, they go and it is run again.
func withRoom(call *intake.Call, st store.Store, submit func(stderr io.Writer) int) int {
	readsInput := call.Input == nil && !call.Line.Has("wrap") && len(call.Line.Operands) == 0
	if readsInput || !st.HasParked() {
		return submit(os.Stderr)
	}
	var stderr limitFilter
	status := submit(&stderr)
	stderr.lines.flush(stderr.line)
	if status != 0 && stderr.refusal != nil && makeRoom(st) {
		return submit(os.Stderr)
	}
	_, _ = os.Stderr.Write(stderr.refusal)
	return status
}

// relayWithRoom is withRoom for a job that does not race.
func relayWithRoom(call *intake.Call, st store.Store, words []string) int {
	return withRoom(call, st, func(stderr io.Writer) int {
		child, err := startReal(call.Sbatch, words, input(call), os.Stdout, stderr)
		if err != nil {
			return Fail(err)
		}
		return child.wait()
	})
}

// A limitFilter keeps back all from the first line that speaks of a submit limit.
type limitFilter struct {
	refusal []byte
	lines   lineSplitter
}

func (f *limitFilter) Write(p []byte) (int, error) {
	f.lines.add(p, f.line)
	return len(p), nil
}

func (f *limitFilter) line(line []byte) {
	mentions := func(limit string) bool { return bytes.Contains(line, []byte(limit)) }
	if f.refusal != nil || mentions("MaxSubmit") || mentions("GrpSubmit") {
		f.refusal = append(f.refusal, line...)
	} else {
		_, _ = os.Stderr.Write(line)
	}
}

// makeRoom cancels the placeholders of successes, and reports whether there were any. It spares those that a job still
// waits for, and the anchor of an array that has not ended.
func makeRoom(st store.Store) bool {
	pending, _ := listPending(localSlurm{}, os.Getuid())
	needed := map[string]bool{}
	for _, j := range pending {
		for _, term := range j.dependency.Terms {
			needed[term.Job] = needed[term.Job] || !term.Failed
		}
	}
	var spare []string
	for _, j := range pending {
		id := slurmview.JobID(j.name)
		array, _ := job.SplitTasks(id)
		if j.mark == sbatch.Succeeded && !needed[id] && !needed[array] {
			spare = append(spare, id)
		}
	}
	for _, r := range st.ParkedRaces(nil) {
		if array := r.Array(); array != nil && array.Over.Len() < array.All.Len() {
			spare = slices.DeleteFunc(spare, func(id string) bool {
				owner, task := job.SplitTasks(id)
				index, _ := task.Bounds()
				return owner == r.ID() && r.Task(index).IsAnchor()
			})
		}
	}
	if len(spare) == 0 {
		return false
	}
	_, err := query(localSlurm{}, "scancel", append([]string{"--quiet", "--"}, slices.Compact(spare)...))
	_ = st.AskToLook(store.ThisCluster)
	return err == nil
}
