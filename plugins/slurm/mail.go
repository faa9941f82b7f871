package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// Slurm sums up an array by the exit codes of its records, and a placeholder's counts as death by SIGKILL. No user can
// change that, or have Slurm send mail about anything but a job. So home's summary is turned off, and a job of one
// line ends in the array's stead. With ARRAY_TASKS there is no summary, and each winner sends its own mail.

// eachTask is the mail type that asks for mail about every task.
const eachTask = "ARRAY_TASKS"

// mailTypes returns the events that some options ask to hear of.
func mailTypes(options job.Options) (types []string) {
	for _, option := range options {
		if option.Name == "mail-type" {
			all := strings.ReplaceAll(strings.ToUpper(option.Value), "ALL",
				"BEGIN,END,FAIL,INVALID_DEPEND,REQUEUE,STAGE_OUT")
			types = append(types, strings.Split(all, ",")...)
		}
	}
	return slices.DeleteFunc(types, func(name string) bool { return name == "NONE" })
}

func isAboutEnd(mailType string) bool { return mailType == "END" || mailType == "FAIL" }

// optionsAtHome returns those that home's job was submitted with.
func optionsAtHome(submission backend.Submission) job.Options {
	return slices.Concat(sbatch.ParseArgs(submission.Options).Components[0], submission.Job.Components[0].Options)
}

// Mute ignores scontrol's status, which is 1 if any task has ended.
func (s *slurm) Mute(ctx context.Context, cluster backend.Cluster, task backend.Submission) error {
	types := mailTypes(optionsAtHome(task))
	if !slices.ContainsFunc(types, isAboutEnd) {
		return nil
	}
	if slices.Contains(types, eachTask) {
		_, err := tools.Run(ctx, cluster, updateJob(task.Job.ID, "MailType=NONE"))
		return err
	}
	array, others := task.Job.Task.Array, strings.Join(slices.DeleteFunc(types, isAboutEnd), ",")
	_, err := s.muted.Get(clusterKey(cluster)+"\x00"+array, func() (struct{}, time.Duration, error) {
		_, err := tools.Run(ctx, cluster, updateJob(array, "MailType="+cmp.Or(others, "NONE")))
		return struct{}{}, time.Minute, err
	})
	return err
}

// Mail queues the job that stands for the array, unless Slurm lists it already.
func (s *slurm) Mail(
	ctx context.Context, cluster backend.Cluster, array backend.Submission, outcome job.Outcome,
) error {
	options := optionsAtHome(array)
	types := mailTypes(options)
	wanted := slices.Contains(types, "END") || slices.Contains(types, "FAIL") && outcome.State == job.Failed
	if !wanted || slices.Contains(types, eachTask) {
		return nil
	}
	name := fmt.Sprintf("%s (array %s: %s)", array.Job.Name, array.Job.ID, outcome.Reason)
	q, err := readQueue(ctx, cluster, "")
	if err != nil || slices.ContainsFunc(q.rows, func(r row) bool { return r.jobName == name }) {
		return err
	}
	code, event := 0, "END"
	if outcome.State == job.Failed {
		if code = 1; outcome.ExitCode != nil {
			code = max(*outcome.ExitCode, 1)
		}
		event = "END,FAIL"
	}
	given := func(names ...string) (words []string) {
		for _, name := range names {
			if value, set := options.Get(name); set {
				words = append(words, "--"+name+"="+value)
			}
		}
		return words
	}
	words := slices.Concat([]string{
		"sbatch", "--parsable", "--job-name=" + name, "--mail-type=" + event, "--time=1", "--chdir=/",
		"--output=/dev/null", "--export=NIL", fmt.Sprint("--wrap=exit ", code),
	}, given("mail-user", "account", "wckey", "clusters"))
	then := ""
	if outcome.State == job.Cancelled {
		words, then = append(words, "--hold"), ` && scancel "${id%;*}"`
	}
	// The array's own partition may take no job without a GPU, and a site may have no default one.
	script := fmt.Sprintf("id=$(%s || %s)%s", shell.Join(words...),
		shell.Join(append(words, given("partition", "qos")...)...), then)
	_, err = sbatchTools(backend.Submission{}).Submit(ctx, cluster, "sbatch", script)
	return err
}
