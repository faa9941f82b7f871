package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/crossover"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Check(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	request, err := s.request(ctx, cluster, &submission)
	return shell.Join(gated(request, submission.Job, submission.Folder)...), err
}

func (s *slurm) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	request, err := s.request(ctx, cluster, &submission)
	if err != nil {
		return "", err
	}
	files, err := s.files(ctx, cluster, submission, request)
	if err != nil {
		return "", err
	}
	if err := gate.Put(ctx, cluster.Runner, submission.Folder, files); err != nil {
		return "", backend.Later(err)
	}
	return submit(ctx, cluster, submission, gated(request, submission.Job, submission.Folder))
}

// files returns what belongs in the attempt's folder.
func (s *slurm) files(
	ctx context.Context, cluster backend.Cluster, submission backend.Submission, request [][]string,
) (map[string]string, error) {
	here, err := s.sites.get(ctx, cluster)
	if err != nil {
		return nil, backend.Later(err)
	}
	j := &submission.Job
	j.Limits = limitsOnPeer(j.Limits, here)
	dialect := gate.Dialect{ID: "$SLURM_JOB_ID", Restarts: "${SLURM_RESTART_COUNT:-0}", Node: kit.ShortHostname}
	if !submission.AsHome {
		dialect.OnLaunch = hideAdditions(submission, request[0]) + passLimitsToSteps(j.Limits, here)
		dialect.OnEnd = explainTimeOut(j.Components[0].Defaults, request[0], cluster.Name)
	}
	showHomeID(&submission, &dialect)
	switch {
	case j.Task != nil || j.Array != nil:
		// A task may be queued in a batch. Mail about a whole array is home's.
		dialect.ID = "${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_}${SLURM_ARRAY_TASK_ID:-$SLURM_JOB_ID}"
		if slices.Contains(mailTypes(j.Components[0].Options), eachTask) {
			dialect.OnBegin = turnMailOn(submission, dialect.ID)
		}
	case !submission.AsHome:
		dialect.OnBegin = turnMailOn(submission, dialect.ID)
	}
	return kit.Files(cluster, submission, dialect, func(j job.Job) []string {
		return []string{"SLURM_SUBMIT_DIR=" + j.SubmitDir}
	})
}

// sbatchTools returns the commands without the login's variables that would change the request.
func sbatchTools(submission backend.Submission) kit.Commands {
	unwanted := []string{"SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_INPUT"}
	if !submission.AsHome {
		unwanted = sbatch.InputVariables(leavesResultAlone)
	}
	plain := tools
	plain.Prelude = realCommands + "unset " + strings.Join(unwanted, " ") + "\n"
	return plain
}

func submit(
	ctx context.Context, cluster backend.Cluster, submission backend.Submission, words []string,
) (string, error) {
	script := "cd -- " + shell.Quote(submission.Job.Dir) + " && " + shell.Join(words...)
	reply, err := sbatchTools(submission).Submit(ctx, cluster, "sbatch", script)
	if err != nil {
		return "", err
	}
	if id := sbatch.FindID(reply); id != "" {
		return id, nil
	}
	return "", errors.New("sbatch printed no job id")
}

// request turns the submission into Slurm's terms, and returns the options of each of its components.
func (s *slurm) request(
	ctx context.Context, cluster backend.Cluster, submission *backend.Submission,
) (_ [][]string, err error) {
	if *submission, err = crossover.ToSlurm(*submission); err != nil {
		return nil, err
	}
	here, err := s.sites.get(ctx, cluster)
	if err != nil {
		return nil, backend.Later(err)
	}
	components, err := translate(*submission, here)
	if err == nil {
		err = checkHomeID(*submission)
	}
	if err != nil {
		return nil, backend.Refused(err)
	}
	return components, nil
}

// gated returns the command that queues an attempt's gate.
func gated(components [][]string, j job.Job, folder string) []string {
	id := "%j"
	if j.Array != nil {
		id = "%A_%a"
	}
	return command(components, string(job.Literal(gate.LogPrefix(folder)))+id, gate.Path(folder))
}

// command names a log, which Slurm opens before the script runs and so must not be a file of the user's.
func command(components [][]string, log, script string) []string {
	words := []string{"sbatch"}
	for i, options := range components {
		if i == 0 {
			words = slices.Concat(words, options, []string{"--output=" + log, "--error=" + log})
		} else {
			words = slices.Concat(words, []string{":"}, options)
		}
	}
	return append(words, script)
}

// turnMailOn returns the command by which the winner asks for the mail that no sibling was submitted with.
// id is the shell's text for its id.
func turnMailOn(submission backend.Submission, id string) string {
	options := sbatch.Drop(submission.Job.Components[0].Options, submission.Drop)
	types := mailTypes(options)
	if len(types) == 0 {
		return ""
	}
	settings := []string{"MailType=" + strings.Join(types, ",")}
	if user, set := options.Get("mail-user"); set {
		settings = append(settings, "MailUser="+user)
	}
	return `JOBRACE=off scontrol update "JobId=` + id + `" ` + shell.Join(settings...)
}
