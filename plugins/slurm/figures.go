package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Measure(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Figures, error) {
	ids := make([]string, len(jobs))
	for i, handle := range jobs {
		ids[i] = handle.ID
	}
	figures := make([]job.Figures, len(jobs))
	listing, err := sacctWithSteps(ctx, cluster, "--noconvert", "--delimiter="+separator,
		"--format="+strings.Join(sbatch.FigureFields, ","), "--jobs="+strings.Join(ids, ","))
	if errors.Is(err, errNoAccounts) {
		return figures, nil
	}
	rows := parseFigures(listing)
	for i, id := range ids {
		figures[i] = figuresOf(rows[id])
	}
	return figures, err
}

// parseFigures returns the rows of each job or task. A name is cut at its first line break.
func parseFigures(listing string) map[string][]job.Row {
	byJob := map[string][]job.Row{}
	for line := range strings.SplitSeq(strings.ToValidUTF8(listing, "?"), "\n") {
		cells := strings.SplitN(line, separator, len(sbatch.FigureFields))
		if len(cells) < len(sbatch.FigureFields) {
			continue
		}
		id := cells[0][:strings.IndexAny(cells[0]+".", "+.")]
		cells[0] = cells[0][len(id):]
		r := job.Row{}
		for i, cell := range cells {
			if cell != "" {
				r[sbatch.FigureFields[i]] = cell
			}
		}
		byJob[id] = append(byJob[id], r)
	}
	return byJob
}

// figuresOf takes the step that held the most for the job's memory, as seff does.
func figuresOf(rows []job.Row) job.Figures {
	f := job.Figures{Known: rows != nil, Late: rows == nil, Rows: rows}
	for _, r := range rows {
		state, _ := parseState(r["state"])
		f.Late = f.Late || !state.Ended()
		f.Usage.MemoryKiB = max(f.Usage.MemoryKiB, sbatch.MemoryIn(r["tresusageintot"])>>10)
		if !strings.Contains(r["jobid"], ".") {
			f.Usage.UserMs += sbatch.CPUTime(r["usercpu"]).Milliseconds()
			f.Usage.SystemMs += sbatch.CPUTime(r["systemcpu"]).Milliseconds()
		}
	}
	return f
}

// noStep is one that no job has. For it sstat prints its heading, and asks no node.
const noStep = ".4000000000"

// Sample asks by the ids that Slurm itself goes by, since sstat does not know a task's name. One task has its array's
// id, for which sstat lists the others too.
func (s *slurm) Sample(
	ctx context.Context, cluster backend.Cluster, handle job.Handle, options []string,
) (job.Sample, error) {
	q, err := readQueue(ctx, cluster, "")
	if err != nil {
		return job.Sample{}, err
	}
	parts, _ := q.parts(handle)
	var ids []string
	for _, r := range parts {
		ids = append(ids, r.id)
	}
	if ids == nil {
		return job.Sample{}, backend.Refused(errors.New("it has left the queue"))
	}
	sstat := func(words ...string) string { return shell.Join(slices.Concat([]string{"sstat"}, words, options)...) }
	// A field of ours would take the place of the default ones, which begin with the same.
	choosesFields := slices.ContainsFunc(options, func(option string) bool { return option != "--noconvert" })
	table := []string{"--allsteps", "--parsable2", "--jobs=" + strings.Join(ids, ",")}
	if choosesFields {
		table = append(table, "--format=JobID")
	}
	answer, err := tools.Output(ctx, cluster,
		sstat("--jobs="+ids[0]+noStep)+" 2>/dev/null; printf '\\0'; "+sstat(table...))
	heading, listing, _ := strings.Cut(answer, "\x00")
	var rows []string
	for line := range strings.Lines(listing) {
		first, rest, _ := strings.Cut(line, "|")
		if !choosesFields {
			rest = line
		}
		if id, step, _ := strings.Cut(first, "."); rows == nil || slices.Contains(ids, id) {
			rows = append(rows, step+"|"+rest)
		}
	}
	return job.Sample{Heading: heading, Table: strings.Join(rows, "")}, err
}
