package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/crossover"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

func (s *slurm) Check(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return "", err
	}
	words, err := s.command(ctx, cluster, submission)
	return shell.Join(words...), err
}

func (s *slurm) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return "", err
	}
	words, err := s.command(ctx, cluster, submission)
	if err != nil {
		return "", err
	}
	attempt := submission.Attempt
	attempt.Job.Env = append(slices.Clone(attempt.Job.Env), "SLURM_SUBMIT_DIR="+attempt.Job.SubmitDir)
	dialect := gate.Dialect{ID: "$SLURM_JOB_ID", Restarts: "${SLURM_RESTART_COUNT:-0}", Node: "${HOSTNAME%%.*}"}
	if !attempt.AsHome {
		dialect.OnBegin = turnMailOn(submission)
	}
	if err := gate.Stage(ctx, cluster.Runner, cluster.Name, attempt, dialect); err != nil {
		return "", backend.Later(err)
	}
	script := realCommands + "unset SBATCH_WAIT SBATCH_ARRAY_INX SBATCH_INPUT\n" +
		"cd -- " + shell.Quote(attempt.Job.Dir) + " && " + shell.Join(words...)
	result, err := cluster.Runner.Run(ctx, remote.Command{Script: script})
	if err != nil {
		return "", backend.LaterIfNotRun(fmt.Errorf("sbatch: %w", err))
	}
	if result.Status != 0 {
		return "", classify(result)
	}
	if id := sbatch.FindID(string(result.Stdout)); id != "" {
		return id, nil
	}
	return "", errors.New("sbatch printed no job id")
}

func (s *slurm) command(ctx context.Context, cluster backend.Cluster, submission backend.Submission) ([]string, error) {
	partitions, err := s.partitions.get(ctx, cluster)
	if err != nil {
		return nil, backend.Later(err)
	}
	components, err := translate(submission, partitions)
	if err != nil {
		return nil, backend.Refused(err)
	}
	// Slurm opens these before the gate runs, so they must not be the user's files.
	log := string(job.Literal(gate.LogPrefix(submission.Folder))) + "%j"
	words := slices.Concat([]string{"sbatch"}, components[0], []string{"--output=" + log, "--error=" + log})
	for _, options := range components[1:] {
		words = slices.Concat(words, []string{":"}, options)
	}
	return append(words, gate.Path(submission.Folder)), nil
}

// turnMailOn returns the command by which the winner asks for the mail that no sibling was submitted with.
func turnMailOn(submission backend.Submission) string {
	options := sbatch.Drop(submission.Job.Components[0].Options, submission.Drop)
	var types []string
	for _, option := range options {
		if option.Name == "mail-type" {
			types = append(types, option.Value)
		}
	}
	if len(types) == 0 {
		return ""
	}
	settings := []string{"MailType=" + strings.Join(types, ",")}
	if user, set := options.Get("mail-user"); set {
		settings = append(settings, "MailUser="+user)
	}
	return `JOBRACE=off scontrol update "JobId=$SLURM_JOB_ID" ` + shell.Join(settings...)
}

// What Slurm's commands say when a request may have arrived but its answer did not, and when the
// request was turned down for a reason that passes.
var (
	lostAnswers = []string{
		"timed out", "Zero Bytes", "Connection reset", "Communication", "Unexpected message", "receive failure", "send failure",
	}
	passingRefusals = []string{
		"Unable to contact slurm controller", "MaxSubmit", "GrpSubmit", "temporarily", "submissions disabled",
		"standby mode", "inactive or drain",
	}
)

func classify(result remote.Result) error {
	complaint := errors.New(result.Complaint())
	mentions := func(phrase string) bool { return strings.Contains(string(result.Stderr), phrase) }
	killed := result.Status > 128 && result.Status < 255
	switch {
	case killed || len(result.Stderr) == 0 || slices.ContainsFunc(lostAnswers, mentions):
		return complaint
	case slices.ContainsFunc(passingRefusals, mentions):
		return backend.Later(complaint)
	default:
		return backend.Refused(complaint)
	}
}
