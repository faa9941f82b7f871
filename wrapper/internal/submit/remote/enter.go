package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/resources"
	"jobrace/wrapper/internal/enter"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/shim/entercmd"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/ui"
)

// reachInto is one of the commands of package entercmd, for a job that the real one would not find.
func reachInto(name string, args []string) int {
	call := entercmd.Parse(name, args)
	if call.ID == "" {
		ui.Fail(fmt.Errorf("this machine has no %s, and jobrace's only reaches into a job that is named by its id; "+
			"`jobrace shell` asks for a new allocation", name))
		return commandNotFound
	}
	m, err := machine.This()
	if err != nil {
		return ui.Fail(err)
	}
	r, found := m.Store.UnderWay(call.ID)
	if !found {
		return ui.Fail(fmt.Errorf("this machine has no %s, and job %s is no race of yours that is under way",
			name, call.ID))
	}
	if call.Has("-auto-retry") {
		if err := awaitWinner(m.Store, r); err != nil {
			return ui.Fail(err)
		}
	}
	j, err := enter.Locate(m.Store, r)
	if err != nil {
		return ui.Fail(err)
	}
	var request enter.Request
	switch name {
	case entercmd.Srun:
		request = srunRequest(call, j)
	case entercmd.SSH:
		request, err = sshRequest(call, j)
	case entercmd.Tail:
		request, err = tailRequest(call, j)
	}
	if err != nil {
		return ui.Fail(fmt.Errorf("job %s runs on %s: %w", j.ID, j.Cluster.Name, err))
	}
	var status int
	err = stage.With(m.Store, func(ctx context.Context, sites *stage.Stager) (err error) {
		status, err = j.Run(ctx, sites.Sites, request)
		return err
	})
	return ui.Status(status, err)
}

func awaitWinner(st store.Store, r store.Race) error {
	summary, err := r.Summary()
	if summary.State == string(job.Pending) {
		fmt.Fprintln(os.Stderr, "Waiting for the job to start on some cluster.")
	}
	for err == nil && summary.State == string(job.Pending) {
		summary, err = submit.Follow(st, r)
	}
	return err
}

// srunRequest runs the job's own srun, which knows it by home's id.
func srunRequest(call entercmd.Call, j enter.Job) enter.Request {
	words := []string{"bash", "-pc", resources.OneTaskSrun(j.Cluster.Name), "srun"}
	if j.Cluster.Scheduler == job.Slurm {
		// From outside a job, srun does not take its count of tasks and their size for defaults.
		words = strings.Fields("env -u SLURM_NTASKS -u SLURM_NPROCS -u SLURM_NTASKS_PER_NODE -u SLURM_CPUS_PER_TASK " +
			"-u SLURM_TRES_PER_TASK srun")
	}
	for _, option := range call.Options {
		option = slices.Clone(option)
		// squeue puts the cluster before the names of its nodes.
		if last := len(option) - 1; strings.HasPrefix(option[0], "-w") || strings.HasPrefix(option[0], "--nodel") {
			option[last] = strings.Replace(option[last], j.Cluster.Name+":", "", 1)
		}
		words = append(words, j.Rewrite(option)...)
	}
	return enter.Request{Command: append(words, j.Rewrite(call.Operands)...), Terminal: call.Has("--pty")}
}

// sshRequest gives the words to a shell, and has a terminal only without any, as ssh does.
func sshRequest(call entercmd.Call, j enter.Job) (enter.Request, error) {
	if call.Has("-ssh") || call.Has("-X") {
		return enter.Request{}, errors.New("-ssh and -X do not reach that far; `jobrace pull` copies its files")
	}
	if call.Operands == nil {
		return enter.Request{Terminal: true}, nil
	}
	return enter.Request{Command: []string{"bash", "-c", strings.Join(j.Rewrite(call.Operands), " ")}}, nil
}

// tailScript takes a number of bytes, options for tail, and files, of which 1 and 2 are the job's streams.
// Reading a stream that is a pipe would take its content away.
const tailScript = `files=()
for file in "${@:3}"; do
  [[ $file != [12] ]] || file=/proc/$JOBRACE_PID/fd/$file
  [[ $file == /proc/* && ! -f $file ]] || files+=("$file")
done
((${#files[@]} == 0)) || exec tail -q -c "$1" $2 -- "${files[@]}"`

// tailRequest leaves a sandbox on a pool to the pool's own command, which many allow that let nobody in.
func tailRequest(call entercmd.Call, j enter.Job) (enter.Request, error) {
	if j.Cluster.Scheduler == job.HTCondor && j.Record.Job.Sandboxed() {
		words := slices.Concat([]string{"env", machine.ShimsVariable + "=off", entercmd.Tail},
			slices.Concat(call.Options...), []string{j.Handle.ID}, call.Operands)
		return enter.Request{Command: words, Outside: true}, nil
	}
	size, follow := "1024", ""
	var files []string
	if !call.Has("-no-stdout") {
		files = []string{"1"}
	}
	for _, option := range call.Options {
		switch option[0] {
		case "-maxbytes":
			size = option[1]
		case "-follow":
			follow = "-f"
		case "-stderr":
			files = append(files, "2")
		}
	}
	if _, err := strconv.ParseUint(size, 10, 63); err != nil {
		return enter.Request{}, fmt.Errorf("-maxbytes takes a number, and not %q", size)
	}
	for _, name := range j.Rewrite(call.Operands) {
		if !strings.HasPrefix(name, "/") {
			name = "./" + name
		}
		files = append(files, name)
	}
	return enter.Request{Command: append([]string{"bash", "-pc", tailScript, "tail", size, follow}, files...)}, nil
}
