package slurmview

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"jobrace/shared/sbatch"
)

// The hidden columns of sacct, which come before the user's. The first three tell which job a row is.
// They have no widths, because sacct would give the user's columns of those names the same.
const (
	hiddenRawID = iota
	hiddenCluster
	hiddenNodeList
	hiddenShownID
	hiddenOwner
	hiddenSubmit
	hiddenCPUs
	hiddenNodeCount
	hiddenTRES
	hiddenAccountColumns

	keyColumns           = hiddenNodeList + 1
	keyFormat            = "--format=JobIDRaw,Cluster,NodeList"
	hiddenAccountFormat  = keyFormat + ",JobID,UID,Submit,ReqCPUS,ReqNodes,ReqTRES"
	defaultAccountFormat = "jobid,jobname,partition,account,alloccpus,state,exitcode"

	// neverRan is the node list of a job that has not started.
	neverRan = "None assigned"
)

// A sacctTable is sacct's parsable output, with the hidden columns.
type sacctTable struct {
	titles sacctRow
	rows   []sacctRow
}

type sacctRow []string

// withFormat spells out the default format, which a hidden one would otherwise replace.
func withFormat(args Args, hidden string, query []string) []string {
	if args.Has("format", "brief") {
		return slices.Concat([]string{hidden}, query)
	}
	return slices.Concat([]string{hidden, "--format=" + cmp.Or(os.Getenv("SACCT_FORMAT"), defaultAccountFormat)}, query)
}

// withLongSpelledOut turns --long, which sacct refuses beside a hidden format,
// into the columns that it has in this release.
func (v View) withLongSpelledOut(args Args) (Args, error) {
	oneJob := "--jobs=" + slices.Min(slices.Collect(maps.Keys(v.PeerJobs)))
	output, err := v.Run(append(args.Without("noheader", "jobs", "parsable", "delimiter"), "--parsable2", oneJob))
	titles, _, _ := strings.Cut(output, "\n")
	return SacctSyntax.Parse(append(args.Without("long", "brief"),
		"--format="+strings.ReplaceAll(titles, "|", ","))), err
}

func (v View) readSacctTable(args Args, query []string) (sacctTable, error) {
	words := append(withFormat(args, hiddenAccountFormat, query), "--delimiter="+separator)
	if !args.Has("parsable", "parsable2") {
		words = append(words, "--parsable2")
	}
	output, err := v.Run(words)
	if err != nil {
		return sacctTable{}, err
	}
	rows := splitParsable(output)
	if len(rows) == 0 || len(rows[0]) <= hiddenAccountColumns || rows[0][hiddenRawID] != "JobIDRaw" {
		return sacctTable{}, ErrUncorrected
	}
	return sacctTable{titles: rows[0], rows: rows[1:]}, nil
}

// splitParsable takes more lines into a row while it lacks cells, since a value may hold a line break.
func splitParsable(output string) []sacctRow {
	var rows []sacctRow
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
	if slices.ContainsFunc(rows, func(row sacctRow) bool { return len(row) != len(rows[0]) }) {
		return nil
	}
	return rows
}

// corrected takes values by the lower-case titles of their columns.
func (l sacctTable) corrected(row sacctRow, values map[string]string) sacctRow {
	row = slices.Clone(row)
	for i := hiddenAccountColumns; i < len(row); i++ {
		if value, corrected := values[strings.ToLower(l.titles[i])]; corrected {
			row[i] = value
		} else if l.titles[i] == "Comment" {
			row[i] = sbatch.WithoutRemark(row[i])
		}
	}
	return row
}
