package slurmview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A Window is the jobs that a call of sacct asks about.
type Window struct {
	// IDs is nil if no job is named.
	IDs      []string
	From, To time.Time
	states   string
	// items are the jobs as they were named, if any was by a step.
	items []string
}

// SacctSelection reads the window by sacct's own defaults, and says whether the command lists jobs at all.
func SacctSelection(args Args, now time.Time) (w Window, listsJobs bool) {
	w = Window{IDs: JobIDs(args.Values("jobs")...), To: now, states: strings.Join(args.Values("state"), ",")}
	if lists := args.Values("jobs"); strings.Contains(strings.Join(lists, ""), ".") {
		w.items = SplitJobLists(lists...)
	}
	switch {
	case args.Has("starttime"):
		w.From, _ = parseTime(args.Get("starttime", ""), now)
		if w.states != "" && !w.From.IsZero() {
			w.To = w.From
		}
	case w.IDs != nil:
	case w.states != "":
		w.From = now
	default:
		w.From = midnight(now)
	}
	if to, readable := parseTime(args.Get("endtime", ""), now); readable {
		w.To = to
	}
	return w, !args.Doubtful && len(args.Operands) == 0 &&
		!args.Has("batch-script", "env-vars", "completion", "file", "help", "helpformat", "helpreason",
			"helpstate", "usage", "version")
}

// holds reports whether the job was in one of the window's states, or in any, at some time within it.
func (w Window) holds(in store.PeerJob, now time.Time) bool {
	during := func(from, to time.Time) bool {
		return from.Unix() <= w.To.Unix() && (to.IsZero() || to.Unix() >= w.From.Unix())
	}
	switch {
	case w.states == "":
		return during(in.Submitted, in.Ended)
	case Selects(w.states, accountState(in)) && during(cmp.Or(in.Ended, now), in.Ended):
		return true
	}
	return Selects(w.states, "PENDING") && during(in.Submitted, cmp.Or(in.Started, in.Ended)) ||
		Selects(w.states, "RUNNING") && !in.Started.IsZero() && during(in.Started, in.Ended)
}

// names reports whether the row of a job or step is asked for. A job that is named only by steps has no row of its own.
func (w Window) names(row string) bool {
	return w.items == nil || slices.ContainsFunc(w.items, func(item string) bool {
		return item == row || !strings.Contains(item, ".") && job.Select([]string{JobID(item)}).Touches(JobID(row))
	})
}

// accountState knows no flags, as the accounts do not.
func accountState(in store.PeerJob) string {
	if in.State == race.Completing {
		return "RUNNING"
	}
	return baseState(in.State)
}

// accounted drops the signal with which Slurm itself ended a job. The accounts have it only for the batch step.
func accounted(in store.PeerJob) store.PeerJob {
	if in.State == "CANCELLED" || in.State == "TIMEOUT" || in.State == "PREEMPTED" {
		in.Signal = 0
	}
	return in
}

// Sacct returns the corrected output. The accounts hold a placeholder as pending or cancelled and never
// eligible, so filters on state and time miss it: it is asked for by id, in a second query if need be.
func (v View) Sacct(args Args, w Window) (string, error) {
	if args.Has("long") && !args.Has("json", "yaml") {
		var err error
		if args, err = v.withLongSpelledOut(args); err != nil {
			return "", err
		}
	}
	own := args.Without("noheader")
	byID := w.IDs != nil && !args.Has("state", "starttime", "endtime")
	// A placeholder has no steps to be found by.
	asOwn := byID && w.items == nil
	lookups := [][]string{own}
	if !asOwn {
		lookups = nil
		// One argument may be only so long.
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(v.PeerJobs)), 5000) {
			lookups = append(lookups, append(args.Without("noheader", "jobs", "state", "starttime", "endtime"),
				"--jobs="+strings.Join(ids, ",")))
		}
	}
	shown := func(in store.PeerJob) bool { return byID || w.holds(in, v.Now) }
	if args.Has("json", "yaml") {
		return v.mergeAccountDocuments(own, lookups, shown, args.Has("yaml"))
	}

	listing, err := v.readListing(args, own)
	if err != nil {
		return "", err
	}
	for _, lookup := range lookups {
		l := listing.source
		if !asOwn || l.titles == nil {
			if l, err = v.readSacctTable(args, lookup); err != nil {
				return "", err
			}
		}
		for _, row := range l.rows {
			everRan := row[hiddenNodeList] != neverRan
			in, onPeer := v.peerJobFor(row[hiddenShownID], row[hiddenOwner], row[hiddenCluster], everRan)
			submitted, err := time.ParseInLocation(standardTime, row[hiddenSubmit], time.Local)
			if !onPeer || err == nil && isNamesake(in, submitted) {
				continue
			}
			var truth []sacctRow
			if shown(in) {
				for _, part := range components(row, in) {
					truth = append(truth, v.accountRows(l, part, in, args, w)...)
				}
			}
			listing.replace(row, truth)
		}
	}
	return listing.render(!args.Has("noheader")), nil
}

// placeByID returns the position after the last job with a lower id.
func placeByID[Row any](rows []Row, id string, idOf func(Row) string) int {
	number := func(id string) int {
		n, _ := strconv.Atoi(JobID(id))
		return n
	}
	at := len(rows)
	for at > 0 && number(idOf(rows[at-1])) > number(id) {
		at--
	}
	return at
}

// isNamesake reports whether a job in the accounts only has the peer job's id, as happens once ids have
// wrapped or been reset. The margin is for clocks and time zones that disagree.
func isNamesake(in store.PeerJob, submitted time.Time) bool {
	return submitted.Sub(in.Submitted).Abs() > 26*time.Hour
}

// jobOnlyFields are empty in the row of a step.
var jobOnlyFields = strings.Fields(`partition user uid group gid qos qosraw timelimit timelimitraw priority reason
	restarts derivedexitcode flags planned plannedcpu plannedcpuraw reserved resvcpu resvcpuraw reqmem reqtres
	workdir submitline stdin stdout stderr wckeyid`)

// components returns a row for each of a heterogeneous job's. Until such a job starts, the accounts may have its first
// under the plain id, and not know that the others belong to it.
func components(row sacctRow, in store.PeerJob) (rows []sacctRow) {
	leader, err := strconv.Atoi(row[hiddenShownID])
	if err != nil || len(in.Job.Components) < 2 {
		return []sacctRow{row}
	}
	for i := range in.Job.Components {
		part := slices.Clone(row)
		part[hiddenShownID], part[hiddenRawID] = fmt.Sprint(leader, "+", i), strconv.Itoa(leader+i)
		rows = append(rows, part)
	}
	return rows
}

// accountRows returns the job's row and those of its steps. Where the winner's accounts have not told of any, there is
// one for the batch step, and what the job asked for is shown as allocated.
func (v View) accountRows(l sacctTable, row sacctRow, in store.PeerJob, args Args, w Window) (rows []sacctRow) {
	values := v.accountValues(row, in)
	if strings.HasSuffix(row[hiddenShownID], "]") {
		row[hiddenShownID] = in.ID
	}
	values["jobid"], values["jobidraw"] = row[hiddenShownID], row[hiddenRawID]
	var figures job.Figures
	if l.needsFigures(args) {
		figures = v.figuresOf(in)
	}
	show := func(figures job.Row, but ...string) {
		for field, value := range figures {
			if !slices.Contains(but, field) {
				values[field] = v.shown(field, value, in, args)
			}
		}
	}
	id, component := row[hiddenShownID], strings.TrimPrefix(row[hiddenShownID], in.ID)
	own, steps := rowsOf(figures, component)
	if own == nil && !in.Started.IsZero() && !in.Ended.IsZero() {
		own = cpuFigures(figures)
	}
	if show(own, knownFromRace...); w.names(id) {
		rows = append(rows, l.corrected(row, values))
	}
	if args.Has("allocations") || in.Started.IsZero() {
		return rows
	}
	for _, field := range jobOnlyFields {
		values[field] = ""
	}
	addStep := func(step string) {
		if values["jobid"], values["jobidraw"] = id+step, row[hiddenRawID]+step; w.names(id + step) {
			rows = append(rows, l.corrected(row, values))
		}
	}
	for _, step := range steps {
		for _, field := range sbatch.FigureFields {
			values[field] = v.shown(field, step[field], in, args)
		}
		values["submit"], values["eligible"] = values["start"], values["start"]
		values["reqcpus"], values["reqnodes"] = values["alloccpus"], values["allocnodes"]
		addStep(strings.TrimPrefix(step["jobid"], component))
	}
	if steps == nil && (row[hiddenRawID] == in.ID || id == in.ID) {
		values["jobname"], values["exitcode"] = "batch", exitCode(in)
		if in.Signal != 0 && in.State != "OUT_OF_MEMORY" {
			values["state"] = "CANCELLED"
		}
		show(memoryFigures(figures))
		addStep(".batch")
	}
	return rows
}

// accountValues returns what the race knows of a job's own row.
func (v View) accountValues(row sacctRow, in store.PeerJob) map[string]string {
	cpus, _ := strconv.Atoi(row[hiddenCPUs])
	values := map[string]string{
		"state": accountState(in), "exitcode": exitCode(accounted(in)),
		"reason": "None", "restarts": strconv.Itoa(in.Restarts),
		"nodelist": cmp.Or(in.Nodes, neverRan), "cluster": cmp.Or(in.Cluster, v.Cluster),
		"eligible": v.timestamp(in.Submitted, ""), "start": v.timestamp(in.Started, "Unknown"),
		"end": v.timestamp(in.Ended, "Unknown"),
	}
	if in.TimeLimit != 0 {
		values["timelimit"], values["timelimitraw"] = timeLimit(in, "", clock), timeLimit(in, "", wholeMinutes)
	}
	elapsed := in.Elapsed(v.Now)
	planned := max(cmp.Or(in.Started, in.Ended, v.Now).Sub(in.Submitted), 0).Truncate(time.Second)
	for field, length := range map[string]time.Duration{
		"elapsed": elapsed, "cputime": elapsed * time.Duration(cpus),
		"planned": planned, "plannedcpu": planned * time.Duration(cpus),
		"reserved": planned, "resvcpu": planned * time.Duration(cpus),
	} {
		values[field], values[field+"raw"] = clock(length), strconv.Itoa(int(length.Seconds()))
	}
	if !in.Started.IsZero() {
		values["alloccpus"], values["ncpus"] = row[hiddenCPUs], row[hiddenCPUs]
		values["allocnodes"], values["alloctres"] = row[hiddenNodeCount], row[hiddenTRES]
		values["consumedenergy"], values["consumedenergyraw"] = "", ""
	}
	return values
}
