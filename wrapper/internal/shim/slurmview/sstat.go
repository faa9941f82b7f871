package slurmview

import (
	"errors"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// SstatSyntax lists all of sstat's options.
const SstatSyntax Syntax = `allsteps/a helpformat/e help/h jobs/j: noheader/n format/o: fields/o: noconvert
	pidformat/i parsable/p parsable2/P usage verbose/v version/V`

// SstatSelection returns the jobs and steps that the command names, or none if it lists nothing.
func SstatSelection(args Args) []string {
	if args.Doubtful || args.Has("", "helpformat", "help", "usage", "version") {
		return nil
	}
	// Only the first operand counts.
	return SplitJobLists(append(args.Values("jobs"), args.Operands[:min(len(args.Operands), 1)]...)...)
}

// SampleOptions returns the options that the winner's sstat is to get.
func SampleOptions(args Args) []string {
	var words []string
	for _, o := range args.options {
		switch o.Name {
		case "format":
			words = append(words, "--format="+o.Value)
		case "pidformat", "noconvert":
			words = append(words, "--"+o.Name)
		}
	}
	return words
}

// Sstat returns the header and the rows for a job, or for one step of it, under home's id and in the user's layout.
func Sstat(args Args, in store.PeerJob, step string, sample job.Sample) (header, rows string, err error) {
	table := strings.Split(strings.TrimSuffix(sample.Table, "\n"), "\n")
	titles := strings.Split(table[0], "|")[1:]
	write := func(cells []string) string {
		if args.Has("parsable") {
			cells = append(slices.Clip(cells), "")
		}
		return strings.Join(cells, "|") + "\n"
	}
	header = write(titles)
	if !args.Has("parsable", "parsable2") {
		format := strings.ToLower(strings.Join(args.Values("format"), ","))
		columns := measureColumns(slices.Collect(strings.Lines(sample.Heading)), format)
		if len(columns) != len(titles) {
			return "", "", errors.New("sstat on " + in.Cluster + " printed no table")
		}
		header, write = sample.Heading, func(cells []string) string { return writeFixed(cells, columns) }
	}
	for _, line := range table[1:] {
		cells := strings.Split(line, "|")
		name, cells := cells[0], cells[1:]
		if step == "" && !args.Has("allsteps") && strings.IndexAny(name, "0123456789") == 0 {
			step = name
		}
		if len(cells) != len(titles) || name != step && (step != "" || !args.Has("allsteps")) {
			continue
		}
		for i, title := range titles {
			if cells[i] = onCluster(strings.ToLower(title), cells[i], in.Cluster); title == "JobID" {
				cells[i] = in.ID + "." + name
			}
		}
		rows += write(cells)
	}
	return header, rows, nil
}
