package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

const separator = "\x1f"

// queueFields end with textFields that hold the user's own text, and so can hold a line break.
var queueFields = []string{
	"JobID", "JobArrayID", "ArrayJobID", "HetJobID", "State", "Reason", "PriorityLong", "RestartCnt",
	"Dependency", "SubmitTime", "EligibleTime", "exit_code", "NodeList", "StartTime", "EndTime", "SiblingsViable",
	"DelayBoot", "TimeLimit", "Command", "StdOut", "Name",
}

const textFields = 3

// A row is one job, array task or component in squeue's answer.
type row struct {
	// name is the form that scontrol takes. owner is the id that sbatch printed.
	id, name, owner   string
	state, reason     string
	held              bool
	restarts          int
	dependency        string
	submitted, begins int64
	started, ended    int64
	exit, timeLimit   string
	nodes, command    string
	jobName, log      string
	mark              sbatch.Mark
	// sharesRecord says that tasks are some of several that Slurm keeps as one job.
	sharesRecord bool
	// federated says that Slurm's own federation may start the job on another cluster.
	federated bool
	// tasks is empty unless the row is part of an array.
	tasks    job.Indices
	throttle int
}

func (r row) isPending() bool {
	state, _ := parseState(r.state)
	return state == job.Pending
}

// A queue is squeue's answer, and the cluster's time when it was given.
type queue struct {
	rows    []row
	byOwner map[string][]row
	now     int64
	// named is what readJobs was given.
	named []job.Handle
}

// readQueue lists one job, or for an empty id all of the user's. A list of ids would make the
// controller send every user's jobs.
func readQueue(ctx context.Context, cluster backend.Cluster, id string) (queue, error) {
	selection := "--me"
	if id != "" {
		selection = "--jobs=" + id
	}
	format := "--Format=" + strings.Join(queueFields, ":"+separator+",") + ":" + separator
	answer, err := askWithClock(ctx, cluster, "squeue", "--all", "--states=all", selection, format)
	switch {
	case id != "" && isUnknownJob(err):
		return queue{}, nil
	case err != nil:
		return queue{}, err
	}
	return parseQueue(answer)
}

// askWithClock returns a line with the cluster's time, and then what the command prints.
func askWithClock(ctx context.Context, cluster backend.Cluster, words ...string) (string, error) {
	return tools.Output(ctx, cluster, `printf '%(%s)T\n' -1; `+shell.Join(words...))
}

func isUnknownJob(err error) bool {
	failed := remote.Failure(err)
	return strings.Contains(string(failed.Stderr)+string(failed.Stdout), "Invalid job id")
}

// parseQueue insists on the header, so that an empty answer is not taken for an empty queue.
func parseQueue(answer string) (queue, error) {
	clock, listing, _ := strings.Cut(answer, "\n")
	count := strings.Count(listing, separator+"\n")
	q := queue{now: number(clock), rows: make([]row, 0, count), byOwner: make(map[string][]row, count)}
	sawHeader := false
	for record := range strings.SplitSeq(listing, separator+"\n") {
		f := append(strings.Split(record, separator), make([]string, textFields)...)
		// A site's wrapper may print a notice first.
		f[0] = f[0][strings.LastIndexByte(f[0], '\n')+1:]
		switch {
		case len(f) < len(queueFields):
		case f[0] == "JOBID":
			sawHeader = true
		default:
			r := row{
				id:         f[0],
				name:       f[1],
				owner:      f[2],
				state:      f[4],
				reason:     f[5],
				held:       f[6] == "0",
				restarts:   int(number(f[7])),
				dependency: strings.TrimPrefix(f[8], "(null)"),
				submitted:  number(f[9]),
				begins:     number(f[10]),
				exit:       f[11],
				nodes:      f[12],
				started:    number(f[13]),
				ended:      number(f[14]),
				federated:  strings.Contains(f[15], ","),
				mark:       sbatch.ParseMark(f[16]),
				command:    f[18],
				log:        f[19],
				jobName:    f[20],
				timeLimit:  f[17],
				throttle:   job.UnknownThrottle,
			}
			_, r.tasks = job.SplitTasks(r.name)
			if !r.tasks.IsZero() {
				r.name = job.JoinTasks(r.owner, r.tasks)
			}
			if number(f[3]) != 0 {
				r.owner = f[3]
			}
			q.rows, q.byOwner[r.owner] = append(q.rows, r), append(q.byOwner[r.owner], r)
		}
	}
	if !sawHeader {
		return queue{}, fmt.Errorf("squeue's answer is not a list of jobs: %.100q", listing)
	}
	return q, nil
}

// number reads N/A and the like as 0.
func number(s string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
	return n
}

// partsIn returns the rows of a job, or those of some tasks.
func partsIn(byOwner map[string][]row, name string) (parts []row) {
	id, tasks := job.SplitTasks(name)
	if tasks.IsZero() {
		return byOwner[id]
	}
	first, last := tasks.Bounds()
	for _, r := range byOwner[id] {
		if r.tasks.Has(first) || first != last && !r.tasks.Intersect(tasks).IsZero() {
			parts = append(parts, r)
			if first == last {
				break
			}
		}
	}
	return parts
}

// parts returns the rows of a job. reused says that its id now belongs to another.
func (q queue) parts(handle job.Handle) (parts []row, reused bool) {
	parts = partsIn(q.byOwner, handle.ID)
	if len(parts) == 0 {
		return nil, false
	}
	otherJob := handle.Folder != "" && !slices.ContainsFunc(parts,
		func(r row) bool { return r.mayServe(handle.Folder) })
	// A requeue renews the submit time.
	sameTime := slices.ContainsFunc(parts, func(r row) bool {
		return r.submitted == handle.Submitted || r.restarts > 0
	})
	if otherJob || handle.Submitted != 0 && !sameTime {
		return nil, true
	}
	return parts, false
}

// status is Gone for a job that the queue does not hold.
func (q queue) status(handle job.Handle) job.Status {
	rows, reused := q.parts(handle)
	status := combine(rows, q.now)
	status.Handle, status.IDReused = handle, reused
	if len(rows) > 0 && !rows[0].tasks.IsZero() && rows[0].owner == handle.ID {
		status.Tasks = tasksOf(rows, q.now)
		status.Tasks.Awaited = q.awaitedTasks(handle.ID)
	}
	return status
}

func (q queue) statuses(jobs []job.Handle) []job.Status {
	statuses, awaited := make([]job.Status, len(jobs)), q.awaited()
	for i, handle := range jobs {
		statuses[i] = q.status(handle)
		if !statuses[i].IDReused {
			statuses[i].Awaited = awaited[handle.ID]
		}
	}
	return statuses
}

// folder returns the attempt's folder if the job is a gate.
func (r row) folder() string {
	if end := strings.LastIndexByte(r.command, '/'); end > 0 && gate.Path(r.command[:end]) == r.command {
		return r.command[:end]
	}
	return ""
}

// mayServe reports whether the job can be that attempt's. A site's wrapper may hide the command, but the name of
// the log tells too. Only a batch's links tell which attempts its tasks serve.
func (r row) mayServe(folder string) bool {
	switch {
	case strings.HasSuffix(folder, gate.Ungated):
		return true
	case r.tasks.IsZero():
	case !gate.IsHomes(folder):
		return strings.Contains(r.command, batchSuffix+"/") || strings.Contains(r.log, batchSuffix+"/")
	case r.command == "":
		// readArray does not read it.
		return true
	default:
		folder = gate.ArrayFolder(folder)
	}
	return r.folder() == folder || strings.Contains(r.log, "/"+gate.LogPrefix(path.Base(folder)))
}

func (s *slurm) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	q, err := readJobs(ctx, cluster, jobs)
	if err != nil {
		return nil, err
	}
	statuses := q.statuses(jobs)
	addAccounts(ctx, cluster, statuses)
	return statuses, nil
}

func (s *slurm) Find(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return nil, err
	}
	jobs, err := batchedJobs(ctx, cluster, q, folders)
	if err != nil {
		return nil, err
	}
	for _, r := range q.rows {
		if r.id == r.owner && slices.Contains(folders, r.folder()) {
			jobs = append(jobs, job.Handle{ID: r.id, Folder: r.folder()})
		}
	}
	return q.statuses(jobs), nil
}
