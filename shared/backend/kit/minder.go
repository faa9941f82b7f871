package kit

import (
	"context"
	_ "embed" // for minder.bash
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/resources"
	"jobrace/shared/shell"
)

// A minder makes up for a scheduler that can only kill a job, and forgets it at once. It sends the signals that Slurm
// would, from inside the job, which must be one process group. It adds two names to the attempt's folder:
//
//	orders.ID  lines for the minder: stop, or a target and a signal
//	end.ID     a link, created once: exit:N, signal:N, timeout, cancelled or lost

//go:embed minder.bash
var minderScript string

// Grace is the seconds that a job is allowed between TERM and the scheduler's own limit. KILL comes five before that.
const Grace = 35

// A Schedule says when a minder signals its job.
type Schedule struct {
	// Seconds is how long the script may run. Granted is the scheduler's limit, which counts from the job's start.
	// Either is 0 for no limit.
	Seconds, Granted int
	// Warning, if it has a Signal, goes to the script.
	Warning resources.Warning
}

// recordEnd is for a gate's OnEnd. Bash's notice stands before the status if a signal killed the script.
const recordEnd = `if [[ $jr_status != "$jr_report" ]] && ((jr_status > 128))
then jr_end=signal:$((jr_status - 128)); else jr_end=exit:${jr_status:-1}; fi
ln -sT "$jr_end" "$jr_folder/end.$jr_job" 2>/dev/null
`

// Mind returns the dialect with a minder. Statuses, Stop and Signal work on the jobs that have one.
func Mind(dialect gate.Dialect, schedule Schedule) gate.Dialect {
	dialect.OnBegin += fmt.Sprintf("\n(\njr_seconds=%d jr_granted=%d jr_grace=%d jr_warning=%s jr_lead=%d\n%s) &",
		schedule.Seconds, schedule.Granted, Grace, shell.Quote(schedule.Warning.Signal), schedule.Warning.Lead,
		minderScript)
	dialect.OnEnd = recordEnd + dialect.OnEnd
	dialect.OnLose = `ln -sT exit:0 "$jr_folder/end.$jr_job" 2>/dev/null` + "\n" + dialect.OnLose
	return dialect
}

// RecordLoss returns a command for a job that its scheduler has started again, and that is to fail instead.
// It runs in the attempt's folder, and id is a shell word.
func RecordLoss(id string) string { return "ln -sT lost end." + id + " 2>/dev/null" }

// forEach returns a script that runs body with each job's $folder and $id. began tells whether its script has begun.
func forEach(jobs []job.Handle, body string) string {
	var script strings.Builder
	script.WriteString(`began() { [[ $(readlink -- "$folder/verdict") == "go:$id" && ` +
		`$(readlink -- "$folder/start") == began ]]; }` + "\n")
	script.WriteString("one() { local folder=$1 id=$2\n" + body + "\n}\n")
	for _, handle := range jobs {
		script.WriteString(shell.Join("one", handle.Folder, handle.ID) + "\n")
	}
	return script.String()
}

// Statuses is Peer.Status, given the jobs that the scheduler has just listed. The others' folders tell their ends.
func Statuses(
	ctx context.Context, cluster backend.Cluster, jobs []job.Handle, listed []job.Status,
) ([]job.Status, error) {
	known := map[[2]string]job.Status{}
	key := func(handle job.Handle) [2]string { return [2]string{handle.ID, handle.Folder} }
	for _, status := range listed {
		known[key(status.Handle)] = status
	}
	left := slices.DeleteFunc(slices.Clone(jobs), func(handle job.Handle) bool { return known[key(handle)].ID != "" })
	if len(left) > 0 {
		// Listing the folder makes an NFS client forget that a name was missing.
		answer, err := remote.Text(ctx, cluster.Runner,
			forEach(left, `: "$folder"/*; echo "$(readlink -- "$folder/end.$id") $(began && echo began)"`))
		ends := slices.Collect(strings.Lines(answer))
		if err != nil {
			return nil, err
		} else if len(ends) != len(left) {
			return nil, errors.New("the report on the jobs that have ended is incomplete")
		}
		for i, handle := range left {
			known[key(handle)] = endOf(ends[i])
		}
	}
	statuses := make([]job.Status, len(jobs))
	for i, handle := range jobs {
		statuses[i] = known[key(handle)]
		statuses[i].Handle = handle
	}
	return statuses, nil
}

func endOf(line string) job.Status {
	end, start, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	how, digits, _ := strings.Cut(end, ":")
	number, err := strconv.Atoi(digits)
	status := job.Status{State: job.Failed, Native: "FAILED", Started: start == gate.Began}
	switch {
	case end == "exit:0":
		status.State, status.Native = job.Completed, ""
	case how == "exit" && err == nil:
		status.ExitCode = number
	case how == "signal" && err == nil:
		status.Signal = number
	case end == "timeout":
		status.Native = "TIMEOUT"
	case end == "lost":
		status.Native, status.ExitCode = "NODE_FAIL", 1
	case end == "cancelled":
		status.State, status.Native = job.Cancelled, ""
	default:
		return job.Status{State: job.Gone}
	}
	return status
}

// Stop notes that these jobs are cancelled, has TERM sent to the scripts that run, and waits for those to end, for
// Grace at most. The caller then removes the jobs.
func Stop(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	script := forEach(jobs, `ln -sT cancelled "$folder/end.$id" && began && echo stop >>"$folder/orders.$id"`) +
		fmt.Sprintf("until=$((SECONDS + %d))\n", Grace) +
		forEach(jobs, `began || return 0
until : "$folder"/*; [[ -L $folder/exit.0 ]] || ((SECONDS > until)); do sleep 0.2; done`)
	_, err := remote.Output(ctx, cluster.Runner, remote.Command{Script: script, Patience: 2 * Grace * time.Second})
	return err
}

// Signal is Steering.Steer for a running job. It refuses all but signals for the script.
func Signal(ctx context.Context, cluster backend.Cluster, handle job.Handle, order job.Order) error {
	var name, target string
	for _, arg := range order.Args {
		if value, found := strings.CutPrefix(arg, "--signal="); found {
			name = value
		} else if arg == "--full" {
			target = "all"
		} else if arg == "--batch" && target == "" {
			target = "script"
		}
	}
	switch {
	case order.Verb != "signal":
		return backend.Refused(fmt.Errorf("a job on %s can only be signalled or cancelled", cluster.Name))
	case name == "" || target == "" || order.Step != "":
		return backend.Refused(fmt.Errorf("a job on %s has no steps; signal it with --batch or --full", cluster.Name))
	}
	const noSuchSignal = 3
	_, err := remote.Text(ctx, cluster.Runner, fmt.Sprintf(`name=%s
other=$(kill -l -- "$name") || exit %d
[[ $name != [0-9]* ]] || name=$other
echo %s "$name" >>%s`, shell.Quote(name), noSuchSignal, target, shell.Quote(handle.Folder+"/orders."+handle.ID)))
	if remote.Failure(err).Status == noSuchSignal {
		return backend.Refused(fmt.Errorf("there is no signal %s", name))
	}
	return backend.LaterIfNotRun(err)
}
