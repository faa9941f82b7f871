package stage

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// Vet says whether the cluster can take the job, and where its files would go. It changes nothing there.
// command is what the scheduler would be given.
func (e Entry) Vet(ctx context.Context) (place placement.Placement, command string, err error) {
	client, cluster, err := e.Backend(ctx)
	if err != nil {
		return place, "", err
	}
	if place, err = e.Place(ctx, e.record.Federation, e.job, e.record.SubmittedAt); err != nil {
		return place, "", err
	}
	submission, err := e.Submission(place, place.AttemptFolder("ID"))
	if err != nil {
		return place, "", err
	}
	if command, err = client.Check(ctx, cluster, submission); err != nil {
		return place, "", err
	}
	if err := e.checks.refusal(requestOf(submission), e.record.SubmittedAt); err != nil {
		return place, "", err
	}
	if err := e.checkSharing(ctx, place); err != nil {
		return place, "", err
	}
	paths, err := e.preflight(ctx, place)
	if err != nil {
		return place, "", err
	}
	if place = e.withPaths(place, paths); place.RequiredPaths == nil {
		return place, command, nil
	}
	submission.Needs = place.RequiredPaths
	command, err = client.Check(ctx, cluster, submission)
	return place, command, err
}

// requestOf is the same for submissions that a scheduler cannot tell apart but by their names.
func requestOf(submission backend.Submission) string {
	var own []job.Options
	for _, component := range submission.Job.Components {
		own = append(own, slices.DeleteFunc(slices.Clone(component.Options), func(option job.Option) bool {
			return slices.Contains([]string{"job-name", "output", "error", "wrap", "export", "comment"}, option.Name)
		}))
	}
	return fmt.Sprint("request ", own, submission.Job.Dir, submission.Options, submission.Drop, submission.Partitions, submission.GPUs)
}

// A preflight looks on a cluster for what one job needs.
type preflight struct {
	Entry
	cluster federation.Cluster
	place   placement.Placement
	// env is what the job starts with there.
	env []string
}

// preflight returns the paths that the job names.
func (e Entry) preflight(ctx context.Context, place placement.Placement) ([]needs.Path, error) {
	cluster, _ := e.record.Federation.Cluster(e.Name)
	p := preflight{Entry: e, cluster: cluster, place: place}
	if err := p.checkSecrets(ctx); err != nil {
		return nil, err
	}
	if e.asHome || e.SSH == "" && !copiesAny(place) {
		return nil, p.runCheck(ctx)
	}
	login, err := p.ask(ctx, listVariables, 0)
	if err != nil {
		return nil, err
	}
	p.env = slices.Concat(strings.Split(login, "\x00"), place.Variables(e.job.Env, cluster))
	whole := e.job
	whole.Env = e.wholeEnv
	found := needs.Scan{
		Job: whole, Cluster: cluster, Place: place, HomeLogin: e.homeLogin, PeerEnv: p.env, Preloaded: e.setup(), Copied: p.copied,
	}.Find()
	if !slices.Contains(cluster.Assume, "*") {
		if err := p.findPaths(ctx, found.Paths); err != nil {
			return nil, err
		}
		if err := p.findSoftware(ctx, found.Steps); err != nil {
			return nil, err
		}
	}
	if err := p.meetEngineNeeds(ctx, found); err != nil {
		return nil, err
	}
	return found.Paths, p.runCheck(ctx)
}

func copiesAny(place placement.Placement) bool {
	return slices.ContainsFunc(place.Folders, func(folder placement.Folder) bool { return !folder.Shared })
}

// withPaths notes what the job needs besides its working folder and its declared files, and what it reads of those.
func (e Entry) withPaths(place placement.Placement, paths []needs.Path) placement.Placement {
	cluster, _ := e.record.Federation.Cluster(e.Name)
	p := preflight{Entry: e, cluster: cluster}
	known := slices.Concat([]string{e.job.Dir}, e.job.Inputs, e.job.Outputs)
	place.Reads = slices.Clone(e.job.Inputs)
	if copiesAny(place) {
		place.Uses = e.code().Uses()
	}
	for _, need := range paths {
		related := slices.ContainsFunc(known, func(name string) bool {
			_, inside := placement.Inside(name, need.Home)
			_, above := placement.Inside(need.Home, name)
			return inside || above
		})
		switch {
		case related && !isFolder(need.Home) && !slices.Contains(known, need.Home):
			place.Reads = append(place.Reads, need.Home)
		case !related && !p.assumed(need.Home) && !slices.Contains(cluster.Assume, "*"):
			place.RequiredPaths = append(place.RequiredPaths, need.There)
		}
	}
	return place
}

// ask returns the output of a script that changes nothing, which may be the answer that an earlier job got.
func (e Entry) ask(ctx context.Context, script string, patience time.Duration) (string, error) {
	return e.checks.recall(ctx, script, e.record.SubmittedAt, func() (string, error) {
		output, err := remote.Output(e.all.ctx, e.Site, remote.Command{Script: script, Patience: patience})
		return string(output), err
	})
}

func (p preflight) assumed(names ...string) bool {
	return slices.ContainsFunc(p.cluster.Assume, func(assumed string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, inside := placement.Inside(p.expandTilde(assumed), name)
			return inside
		})
	})
}

// runCheck runs the cluster's own check, each line of which must succeed.
func (p preflight) runCheck(ctx context.Context) error {
	if p.cluster.Check == "" {
		return nil
	}
	script := "cd; set -e; eval " + shell.Quote(p.cluster.Check)
	_, err := p.checks.recall(ctx, script, p.record.SubmittedAt, func() (string, error) {
		result, err := p.Run(p.all.ctx, remote.Command{Script: script})
		if err == nil && result.Status != 0 {
			first, _, _ := strings.Cut(p.cluster.Check, "\n")
			err = backend.Refused(fmt.Errorf("its check (%s) failed: %s; mend that there, or change `check:`", first, result.Complaint()))
		}
		return "passed", err
	})
	return err
}

// yamlWord writes text so that it can stand inside YAML's brackets.
func yamlWord(text string) string {
	if shell.IsPlain(strings.TrimPrefix(text, "~/")) && !strings.ContainsAny(text, ",:@%") {
		return text
	}
	return strconv.Quote(text)
}
