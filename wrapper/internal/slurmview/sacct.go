package slurmview

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// A Window is the jobs that a call of sacct asks about.
type Window struct {
	// IDs is nil if no job is named.
	IDs      []string
	From, To time.Time
	states   string
}

// SacctSelection reads the window by sacct's own defaults, and says whether the command lists jobs at all.
func SacctSelection(args Args, now time.Time) (w Window, listsJobs bool) {
	w = Window{IDs: JobIDs(args.Values("jobs")...), To: now, states: strings.Join(args.Values("state"), ",")}
	switch {
	case args.Has("starttime"):
		if w.From, _ = parseTime(args.Get("starttime", ""), now); w.states != "" && !w.From.IsZero() {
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
		!args.Has("batch-script", "env-vars", "completion", "file", "help", "helpformat", "helpreason", "helpstate", "usage", "version")
}

// holds reports whether the job was in one of the window's states, or in any, at some time within it.
func (w Window) holds(in store.StandIn, now time.Time) bool {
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

// accountState knows no flags, as the accounts do not.
func accountState(in store.StandIn) string {
	if in.State == race.Completing {
		return "RUNNING"
	}
	return baseState(in.State)
}

// Sacct returns the corrected output. The accounts hold a placeholder as pending or cancelled and never
// eligible, so filters on state and time miss it: it is asked for by id, in a second query if need be.
func (v View) Sacct(args Args, w Window) (string, error) {
	queries := [][]string{args.Without("noheader")}
	byID := w.IDs != nil && !args.Has("state", "starttime", "endtime")
	wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(v.StandIns)), func(id string) bool { return !w.holds(v.StandIns[id], v.Now) })
	if !byID {
		// One argument may be only so long.
		for ids := range slices.Chunk(wanted, 5000) {
			queries = append(queries, append(args.Without("noheader", "jobs", "state", "starttime", "endtime"), "--jobs="+strings.Join(ids, ",")))
		}
	}
	if args.Has("json", "yaml") {
		return v.mergeAccountDocuments(queries, byID, args.Has("yaml"))
	}

	var merged ledger
	for i, query := range queries {
		l, err := v.readLedger(args, query)
		if err != nil {
			return "", err
		}
		if i == 0 {
			merged, merged.rows = l, nil
		}
		for _, row := range l.rows {
			in, standsIn := v.standInFor(row.cell(hiddenShownID), row.cell(hiddenOwner), row.cell(hiddenCluster), row.cell(hiddenNodeList) != "None assigned")
			switch {
			case !standsIn && i == 0:
				merged.rows = append(merged.rows, row)
			case standsIn && (i > 0 || byID):
				at := len(merged.rows)
				if i > 0 {
					at = placeByID(merged.rows, row.cell(hiddenRawID), func(row ledgerRow) string { return row.cell(hiddenRawID) })
				}
				merged.rows = slices.Insert(merged.rows, at, v.accountRows(l, row, in, args.Has("allocations"))...)
			}
		}
	}
	return merged.render(!args.Has("noheader")), nil
}

// placeByID returns the position after the last job with a lower id.
func placeByID[Row any](rows []Row, id string, idOf func(Row) string) int {
	number := func(id string) int {
		n, _ := strconv.Atoi(JobIDs(id)[0])
		return n
	}
	at := len(rows)
	for at > 0 && number(idOf(rows[at-1])) > number(id) {
		at--
	}
	return at
}

// accountRows returns the job's row and, as for any job that ran, one for its batch step.
func (v View) accountRows(l ledger, row ledgerRow, in store.StandIn, allocationsOnly bool) []ledgerRow {
	values := map[string]string{
		"state": accountState(in), "exitcode": exitCode(in), "reason": "None", "restarts": strconv.Itoa(in.Restarts),
		"nodelist": cmp.Or(in.Nodes, "None assigned"), "cluster": cmp.Or(in.Cluster, v.Cluster),
		"eligible": v.timestamp(in.Submitted, ""), "start": v.timestamp(in.Started, "Unknown"), "end": v.timestamp(in.Ended, "Unknown"),
		"elapsed": clock(in.Elapsed(v.Now)), "elapsedraw": strconv.Itoa(int(in.Elapsed(v.Now).Seconds())),
		"planned": clock(max(cmp.Or(in.Started, in.Ended, v.Now).Sub(in.Submitted), 0)),
	}
	values["reserved"] = values["planned"]
	rows := []ledgerRow{l.corrected(row, values)}
	if allocationsOnly || in.Started.IsZero() || row.cell(hiddenRawID) != in.ID {
		return rows
	}
	values["jobid"], values["jobidraw"], values["jobname"] = row.cell(hiddenShownID)+".batch", in.ID+".batch", "batch"
	for _, jobOnly := range []string{"partition", "user", "qos", "timelimit", "reason", "planned", "reserved", "workdir", "submitline"} {
		values[jobOnly] = ""
	}
	return append(rows, l.corrected(row, values))
}

// The hidden columns, which come before the user's.
const (
	hiddenRawID = iota
	hiddenShownID
	hiddenOwner
	hiddenCluster
	hiddenNodeList
	hiddenAccountColumns
)

const (
	hiddenAccountFormat  = "--format=JobIDRaw%40,JobID%40,UID%12,Cluster%80,NodeList%20"
	defaultAccountFormat = "jobid,jobname,partition,account,alloccpus,state,exitcode"
)

// A ledger is sacct's table. In the fixed layout its cells keep their padding.
type ledger struct {
	header, rows []ledgerRow
	// fields holds the lower-case name of each column.
	fields    []string
	fixed     bool
	delimiter string
}

type ledgerRow []string

func (r ledgerRow) cell(i int) string { return strings.TrimSpace(r[i]) }

func (v View) readLedger(args Args, query []string) (ledger, error) {
	formats := args.Values("format")
	if !args.Has("format", "brief", "long") {
		formats = []string{cmp.Or(os.Getenv("SACCT_FORMAT"), defaultAccountFormat)}
		query = append(slices.Clone(query), "--format="+formats[0])
	}
	l := ledger{fixed: !args.Has("parsable", "parsable2"), delimiter: " "}
	if !l.fixed {
		l.delimiter, query = args.Get("delimiter", "|"), append(slices.Clone(query), "--delimiter="+separator)
	}
	output, err := v.Run(append([]string{hiddenAccountFormat}, query...))
	if err != nil {
		return l, err
	}
	rows, headerRows := splitParsable(output), 1
	if l.fixed {
		rows, headerRows = splitFixed(output), 2
	}
	if len(rows) < headerRows || len(rows[0]) <= hiddenAccountColumns || rows[0].cell(hiddenRawID) != "JobIDRaw" {
		return l, ErrUncorrected
	}
	l.header, l.rows = rows[:headerRows], rows[headerRows:]
	// A narrow column cuts its title short, so the user's own word for it may say more.
	asked := strings.FieldsFunc(strings.ToLower(strings.Join(formats, ",")), func(r rune) bool { return r == ',' || r == ' ' })
	for i := range rows[0] {
		field := strings.ToLower(rows[0].cell(i))
		if n := i - hiddenAccountColumns; n >= 0 && n < len(asked) && !args.Has("brief", "long") && strings.HasPrefix(asked[n], field) {
			field, _, _ = strings.Cut(asked[n], "%")
		}
		l.fields = append(l.fields, field)
	}
	return l, nil
}

// splitParsable takes more lines into a row while it lacks cells, since a value may hold a line break.
func splitParsable(output string) []ledgerRow {
	var rows []ledgerRow
	for line := range strings.Lines(output) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), separator)
		last := len(rows) - 1
		if last < 1 || len(rows[last]) == len(rows[0]) && len(cells) > 1 {
			rows = append(rows, cells)
			continue
		}
		rows[last][len(rows[last])-1] += "\n" + cells[0]
		rows[last] = append(rows[last], cells[1:]...)
	}
	if slices.ContainsFunc(rows, func(row ledgerRow) bool { return len(row) != len(rows[0]) }) {
		return nil
	}
	return rows
}

// splitFixed measures the columns by the dashes under the header. Each is followed by a space,
// so a row ends in an empty cell.
func splitFixed(output string) []ledgerRow {
	lines := strings.SplitN(output, "\n", 3)
	if len(lines) < 3 || len(output)%(len(lines[1])+1) != 0 {
		return nil
	}
	var rows []ledgerRow
	for output != "" {
		var row ledgerRow
		for dashes := range strings.SplitSeq(lines[1], " ") {
			row, output = append(row, output[:len(dashes)]), output[len(dashes)+1:]
		}
		rows = append(rows, row)
	}
	return rows
}

func (l ledger) corrected(row ledgerRow, values map[string]string) ledgerRow {
	row = slices.Clone(row)
	for i := hiddenAccountColumns; i < len(row); i++ {
		value, corrected := values[l.fields[i]]
		if !corrected {
			continue
		}
		if width := len(row[i]); l.fixed {
			if len(value) > width && width > 0 {
				value = value[:width-1] + "+"
			}
			leftAligned := strings.HasSuffix(l.header[0][i], " ") || row.cell(i) != "" && strings.HasSuffix(row[i], " ")
			value = fit(value, width, !leftAligned)
		}
		row[i] = value
	}
	return row
}

func (l ledger) render(withHeader bool) string {
	rows := l.rows
	if withHeader {
		rows = slices.Concat(l.header, rows)
	}
	var out strings.Builder
	for _, row := range rows {
		out.WriteString(strings.Join(row[hiddenAccountColumns:], l.delimiter) + "\n")
	}
	return out.String()
}
