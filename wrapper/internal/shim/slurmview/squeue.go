package slurmview

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// maxWidth is the widest column that is padded here.
const maxWidth = 100_000

// SqueueSelection returns the ids that the command names, if any, and whether it lists jobs at all.
func SqueueSelection(args Args) (ids []string, listsJobs bool) {
	// Older releases list every job in a document, whichever are named.
	if args.Has("jobs") && !args.Has("json", "yaml") {
		ids = JobIDs(slices.DeleteFunc(append(args.Values("jobs"), args.Operands...),
			func(list string) bool { return list == "" })...)
	}
	return ids, !args.Doubtful && !args.Has("steps", "help", "helpstate", "helpformat", "helpFormat",
		"usage", "version") &&
		(!args.Has("long", "Format") || !args.Has("format")) && (args.Operands == nil || args.Has("jobs"))
}

// A stateFilter is squeue's choice of states, widened to take in placeholders whatever they stand for.
type stateFilter struct{ asked, added string }

func newStateFilter(args Args) stateFilter {
	f := stateFilter{asked: args.Get("states", os.Getenv("SQUEUE_STATES"))}
	if f.asked == "" && args.Has("start") {
		f.asked = "PD"
	}
	for _, state := range []string{"PENDING", "CANCELLED"} {
		if f.asked != "" && !Selects(f.asked, state) {
			f.added += "," + state
		}
	}
	return f
}

func (f stateFilter) words() []string {
	if f.asked == "" {
		return nil
	}
	return []string{"--states=" + f.asked + f.added}
}

// keeps judges a row that has no peer job: it goes only if the widening brought it in.
func (f stateFilter) keeps(state string) bool {
	return Selects(f.asked, state) || !Selects(f.added, state) &&
		(state != "COMPLETING" || !Selects(f.added, "CANCELLED"))
}

func (f stateFilter) keepsPeerJob(in store.PeerJob) bool {
	return f.asked == "" && in.Ended.IsZero() || Selects(f.asked, in.State)
}

// The hidden columns, which come before the user's. The columns for sorting follow them.
const (
	hiddenID = iota
	hiddenState
	hiddenUID
	hiddenNodes
	hiddenLimit
	hiddenDependency
	hiddenTasks
	hiddenColumns
)

type queueRow struct {
	// before is the text ahead of the row, such as the date or a cluster's name.
	before       string
	hidden, seen []string
	onPeer       bool
}

// Squeue returns the corrected output, and the successes for which it saw a job still waiting.
func (v View) Squeue(args Args) (string, []store.PeerJob, error) {
	filter := newStateFilter(args)
	if args.Has("json", "yaml") {
		words := slices.Concat(args.Without("states", "iterate"), filter.words(), args.Operands)
		out, err := v.correctQueueDocument(words, args.Has("yaml"), filter)
		return out, nil, err
	}
	// With --only-job-state the hidden columns would be empty.
	replaced := []string{"format", "Format", "long", "states", "iterate", "only-job-state"}
	// Only the headings tell which cluster a row is from.
	dropHeadings := args.Has("noheader") && clustersNamed(args) != ""
	if dropHeadings {
		replaced = append(replaced, "noheader")
	}
	command := slices.Concat(args.Without(replaced...), filter.words())
	layout := newLayout(args)
	if slices.ContainsFunc(layout.columns, func(c column) bool { return c.width > maxWidth }) {
		return "", nil, ErrUncorrected
	}
	order := newOrder(args)
	output, err := v.Run(slices.Concat(command, []string{layout.option(order.fields)}, args.Operands))
	if err != nil {
		return "", nil, err
	}
	rows, tail, err := splitRows(output, hiddenColumns+len(order.fields), len(layout.columns))
	if err != nil {
		return "", nil, err
	}

	var kept []queueRow
	var awaited []store.PeerJob
	var before, cluster string
	for _, row := range v.unfold(rows, layout) {
		before += row.before
		if strings.Contains(row.before, "CLUSTER: ") {
			cluster = strings.TrimSpace(row.before[strings.LastIndex(row.before, "CLUSTER: ")+len("CLUSTER: "):])
		}
		if dropHeadings {
			before, tail = "", ""
			if row.hidden[hiddenID] == "JOBID" {
				continue
			}
		}
		awaited = append(awaited, v.awaitedBy(row.hidden[hiddenDependency])...)
		in, onPeer := v.peerJobFor(row.hidden[hiddenID], row.hidden[hiddenUID], cluster, row.hidden[hiddenNodes] != "")
		if onPeer && !filter.keepsPeerJob(in) || !onPeer && !filter.keeps(row.hidden[hiddenState]) {
			continue
		}
		row.onPeer = onPeer
		if onPeer {
			v.correctRow(row, layout, order, in)
		} else if v.OwnHolds != nil && v.OwnHolds.Touches(JobID(WholeName(row.hidden[hiddenID],
			row.hidden[hiddenTasks]))) {
			hideHold(row, layout)
		}
		row.before, before = before, ""
		kept = append(kept, row)
	}
	if cluster == "" {
		order.movePeerJobs(kept)
	}

	var out strings.Builder
	if args.Has("long", "iterate") && !args.Has("noheader", "verbose") {
		out.WriteString(v.Now.Format("Mon Jan 02 15:04:05 2006\n"))
	}
	for _, row := range kept {
		out.WriteString(row.before + layout.prefix)
		for i, column := range layout.columns {
			out.WriteString(row.seen[i] + column.suffix)
		}
		out.WriteByte('\n')
	}
	return out.String() + before + tail, awaited, nil
}

func clustersNamed(args Args) string { return args.Get("clusters", os.Getenv("SLURM_CLUSTERS")) }

func (v View) awaitedBy(dependency string) (awaited []store.PeerJob) {
	parsed := sbatch.ParseDependency(dependency)
	for _, term := range parsed.Terms {
		if v.PeerJobs[term.Job].State != "COMPLETED" {
			continue
		}
		if _, misled := parsed.AfterEnd(term.Job); misled {
			awaited = append(awaited, v.PeerJobs[term.Job])
		}
	}
	return awaited
}

// splitRows counts separators and not lines, since a value may hold a line break.
func splitRows(output string, hidden, seen int) (rows []queueRow, tail string, err error) {
	pieces := strings.Split(output, separator)
	if (len(pieces)-1)%(hidden+seen) != 0 {
		return nil, "", ErrUncorrected
	}
	for ; len(pieces) > 1; pieces = pieces[hidden+seen:] {
		if rows != nil {
			pieces[0] = strings.TrimPrefix(pieces[0], "\n")
		}
		start := strings.LastIndexByte(pieces[0], '\n') + 1
		row := queueRow{before: pieces[0][:start], hidden: pieces[:hidden], seen: pieces[hidden : hidden+seen]}
		row.hidden[0] = pieces[0][start:]
		rows = append(rows, row)
	}
	if rows == nil {
		return nil, output, nil
	}
	return rows, strings.TrimPrefix(pieces[0], "\n"), nil
}

func (v View) correctRow(row queueRow, l layout, o order, in store.PeerJob) {
	values := v.queueValues(in, row.hidden[hiddenLimit])
	for i, column := range l.columns {
		if value, corrected := values[column.field]; corrected {
			if column.field == "exit_code" && !strings.Contains(row.seen[i], ":") {
				value = strconv.Itoa(waitStatus(in))
			}
			row.seen[i] = fit(value, column.width, column.right)
		}
	}
	for i, field := range o.fields {
		if value, corrected := values[field]; corrected {
			row.hidden[hiddenColumns+i] = value
		}
	}
}

func hideHold(row queueRow, l layout) {
	for i, column := range l.columns {
		if form, shown := map[string]string{"reason": "%s", "reasonlist": "(%s)"}[column.field]; shown {
			if row.seen[i] == fit(fmt.Sprintf(form, heldReason), column.width, column.right) {
				row.seen[i] = fit(fmt.Sprintf(form, parkedReason), column.width, column.right)
			}
		}
	}
}

// queueValues goes by the lower-case names of --Format.
func (v View) queueValues(in store.PeerJob, limit string) map[string]string {
	limit = timeLimit(in, limit, shortClock)
	left := limit
	if allowed, limited := parseClock(limit); limited {
		left = shortClock(max(allowed-in.Elapsed(v.Now), 0))
	}
	place := in.Nodes
	if place == "" || slices.Contains([]string{"FAILED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE"}, in.State) {
		place = "(" + reason(in) + ")"
	}
	values := map[string]string{
		"state": in.State, "statecompact": cmp.Or(stateCodes[in.State], "?"), "reason": reason(in), "reasonlist": place,
		"nodelist": in.Nodes, "batchhost": cmp.Or(in.Nodes, "n/a"), "cluster": cmp.Or(in.Cluster, v.Cluster),
		"timeused": shortClock(in.Elapsed(v.Now)), "timeleft": left, "timelimit": limit,
		"exit_code": exitCode(in), "restartcnt": strconv.Itoa(in.Restarts),
		"starttime": v.timestamp(in.Started, "N/A"), "endtime": v.timestamp(expectedEnd(in, limit), "N/A"),
		"eligibletime": v.timestamp(in.Submitted, ""), "accruetime": v.timestamp(in.Submitted, ""), "delayboot": "0:00",
	}
	if !in.Started.IsZero() {
		values["pendingtime"] = strconv.Itoa(int(max(in.Started.Sub(in.Submitted), 0).Seconds()))
	}
	return values
}
