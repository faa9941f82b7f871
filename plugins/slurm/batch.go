package main

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// A batch of attempts is queued as one array, whose indices start at 0 whatever the tasks' own are. Its folder holds
// a link to each attempt's under that index, and the script that turns each task into its attempt's gate.
const (
	batchSuffix = ".batch"
	dispatcher  = "dispatch"
)

// A group is the submissions, by their positions, that ask for the same.
type group struct {
	request [][]string
	// first stands for them all.
	first   backend.Submission
	members []int
	// files holds what belongs in each one's folder, by its name. All lie in one parent.
	files map[string]map[string]string
}

// SubmitBatch queues as many as the cluster takes: after a refusal it tries half as many at a time.
func (s *slurm) SubmitBatch(
	ctx context.Context, cluster backend.Cluster, submissions []backend.Submission,
) []backend.Submitted {
	results := make([]backend.Submitted, len(submissions))
	var groups []group
	for i, submission := range submissions {
		request, err := s.request(ctx, cluster, &submission)
		var files map[string]string
		if err == nil {
			files, err = s.files(ctx, cluster, submission, request)
		}
		results[i].Err = err
		if err != nil {
			continue
		}
		k := slices.IndexFunc(groups, func(g group) bool {
			return g.first.Job.Dir == submission.Job.Dir && len(request) == 1 &&
				slices.EqualFunc(g.request, request, slices.Equal) &&
				path.Dir(g.first.Folder) == path.Dir(submission.Folder)
		})
		if k < 0 {
			k = len(groups)
			groups = append(groups, group{request: request, first: submission, files: map[string]map[string]string{}})
		}
		groups[k].members, groups[k].files[path.Base(submission.Folder)] = append(groups[k].members, i), files
	}
	for _, g := range groups {
		left := g.members
		if err := gate.PutAll(ctx, cluster.Runner, path.Dir(g.first.Folder), g.files); err != nil {
			for _, i := range left {
				results[i].Err = backend.Later(err)
			}
			continue
		}
		for size := len(left); len(left) > 0; {
			var folders []string
			for _, i := range left[:min(size, len(left))] {
				folders = append(folders, submissions[i].Folder)
			}
			ids, err := g.submit(ctx, cluster, folders)
			known := errors.Is(err, backend.ErrRefused) || errors.Is(err, backend.ErrLater)
			if known && len(folders) > 1 {
				size = len(folders) / 2
				continue
			}
			for k, i := range left {
				switch {
				case k < len(ids):
					results[i].ID = ids[k]
				case k < len(folders) || known:
					results[i].Err = err
				case err != nil:
					results[i].Err = backend.Later(err)
				}
			}
			left = left[len(folders):]
			if err != nil {
				break
			}
		}
	}
	return results
}

func (g group) submit(ctx context.Context, cluster backend.Cluster, folders []string) ([]string, error) {
	if len(folders) == 1 {
		id, err := submit(ctx, cluster, g.first, gated(g.request, g.first.Job, folders[0]))
		if err != nil {
			return nil, err
		}
		return []string{id}, nil
	}
	batch := folders[0] + batchSuffix
	script := "#!/bin/bash -p\nexec /bin/bash -p " + shell.Quote(batch) + `/"$SLURM_ARRAY_TASK_ID"/` + gate.Path("") +
		"\n"
	var archive bytes.Buffer
	links := tar.NewWriter(&archive)
	for i, folder := range folders {
		link := tar.Header{Typeflag: tar.TypeSymlink, Name: strconv.Itoa(i), Linkname: folder}
		if err := links.WriteHeader(&link); err != nil {
			return nil, backend.Later(err)
		}
	}
	if err := links.Close(); err != nil {
		return nil, backend.Later(err)
	}
	// A batch whose attempts have all been removed is of no more use.
	prepare := fmt.Sprintf(`find %[1]s -maxdepth 1 -name '*%[2]s' -mmin +1 | while read -r old; do
  [[ $(find "$old" -xtype d -type l) ]] || rm -rf "$old"
done
umask 077; mkdir -p %[3]s && cd %[3]s && printf %%s %[4]s >%[5]s && tar -xmo -f -`,
		shell.Quote(path.Dir(batch)), batchSuffix, shell.Quote(batch), shell.Quote(script), dispatcher)
	if _, err := remote.Output(ctx, cluster.Runner, remote.Command{Script: prepare, Stdin: &archive}); err != nil {
		return nil, backend.Later(err)
	}
	log := gate.LogPrefix(string(job.Literal(batch))+"/%a") + "%A_%a"
	options := append(slices.Clone(g.request[0]), fmt.Sprint("--array=0-", len(folders)-1))
	id, err := submit(ctx, cluster, g.first, command([][]string{options}, log, path.Join(batch, dispatcher)))
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(folders))
	for i := range ids {
		ids[i] = fmt.Sprint(id, "_", i)
	}
	return ids, nil
}

// batchedJobs returns the jobs of these attempts that were queued in a batch and have not ended.
func batchedJobs(ctx context.Context, cluster backend.Cluster, q queue, folders []string) ([]job.Handle, error) {
	live := map[string][]row{}
	var batches []string
	for _, r := range q.rows {
		batch, isBatch := strings.CutSuffix(r.command, "/"+dispatcher)
		if state, _ := parseState(r.state); isBatch && strings.HasSuffix(batch, batchSuffix) && !state.Ended() {
			if live[batch] == nil {
				batches = append(batches, batch)
			}
			live[batch] = append(live[batch], r)
		}
	}
	if batches == nil {
		return nil, nil
	}
	listing, err := tools.Output(ctx, cluster,
		"find "+shell.Join(batches...)+` -type l -printf '%h\0%f\0%l\0' 2>/dev/null; :`)
	var jobs []job.Handle
	for f := strings.Split(listing, "\x00"); len(f) > 3; f = f[3:] {
		for _, r := range live[f[0]] {
			if r.tasks.Has(int(number(f[1]))) && slices.Contains(folders, f[2]) {
				jobs = append(jobs, job.Handle{ID: r.owner + "_" + f[1], Folder: f[2]})
			}
		}
	}
	return jobs, err
}
