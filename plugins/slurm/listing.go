package main

import (
	"context"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/shared/split"
)

// ListWorkingIn also goes by the folders' physical names, since sbatch resolves the links in its working folder.
func (s *slurm) ListWorkingIn(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	format := "--Format=" + strings.Join([]string{"ArrayJobID", "HetJobID", "SubmitTime", "WorkDir", "Command"},
		":"+separator+",") + ":" + rowEnd
	answer, err := tools.Output(ctx, cluster, "realpath -zm -- "+shell.Join(folders...)+`; printf '\0'; `+
		shell.Join("squeue", "--all", "--me", "--noheader", format))
	physical, listing, _ := strings.Cut(answer, "\x00\x00")
	folders = slices.Concat(folders, split.At(physical, "\x00"))
	var jobs []job.Status
	seen := map[string]bool{}
	for text := range strings.SplitSeq(listing, rowEnd+"\n") {
		f := strings.Split(text, separator)
		if len(f) != 5 {
			continue
		}
		// A site's wrapper may print a notice first.
		id := f[0][strings.LastIndexByte(f[0], '\n')+1:]
		if number(f[1]) != 0 {
			id = f[1]
		}
		holdsIt := func(folder string) bool { return strings.HasPrefix(f[3]+"/", folder+"/") }
		hasGate := row{command: f[4]}.folder() != "" || strings.HasSuffix(f[4], batchSuffix+"/"+dispatcher)
		if !seen[id] && slices.ContainsFunc(folders, holdsIt) && !hasGate {
			jobs, seen[id] = append(jobs, job.Status{Handle: job.Handle{ID: id}, SubmitTime: number(f[2])}), true
		}
	}
	return jobs, err
}
