package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// Obstacles are all that keeps a cluster out.
type Obstacles []error

func (o Obstacles) Error() string {
	const mostTold = 3
	var texts []string
	for _, obstacle := range o[:min(len(o), mostTold)] {
		texts = append(texts, obstacle.Error())
	}
	if len(o) > mostTold {
		texts = append(texts, fmt.Sprint(len(o)-mostTold, " more, which `jobrace explain` lists"))
	}
	return strings.Join(texts, ". Also, ")
}

func (o Obstacles) Unwrap() []error { return o }

// With adds the errors that are not nil or there already.
func (o Obstacles) With(errs ...error) Obstacles {
	for _, err := range errs {
		if more, areSeveral := errors.AsType[Obstacles](err); areSeveral {
			o = o.With(more...)
		} else if err != nil && !slices.ContainsFunc(o, func(e error) bool { return e.Error() == err.Error() }) {
			o = append(o, err)
		}
	}
	return o
}

func (o Obstacles) err() error {
	if len(o) == 0 {
		return nil
	}
	return o
}

// Check says whether the cluster can take the job. It changes nothing there.
// command is what the scheduler would be given. An error may be Obstacles.
func (p Plan) Check(ctx context.Context) (command string, err error) {
	client, cluster, err := p.Backend(ctx)
	if err != nil {
		return "", err
	}
	submission, err := p.Submission(p.Place, p.Place.AttemptFolder("ID"))
	if err == nil {
		// The backend hears of the job's paths only once the cluster is known to have them.
		submission.Needs = nil
		command, err = client.Check(ctx, cluster, submission)
	}
	if !isAnswer(err) {
		return "", err
	}
	all := Obstacles{}.With(err, p.checks.refusal(requestOf(submission), p.record.SubmittedAt))
	if !p.asHome {
		all = all.With(p.checkSharing(ctx, p.record, p.wholeJob()), p.checkSubmissions(), p.checkTask())
	}
	all = all.With(p.checkSecrets(ctx)).With(p.checkNeeds(ctx)...).With(p.runOwnCheck(ctx))
	if len(all) > 0 || p.Place.RequiredPaths == nil {
		return command, all.err()
	}
	submission.Needs = p.Place.RequiredPaths
	return client.Check(ctx, cluster, submission)
}

// checkNeeds looks on the cluster for what the scan has found.
func (p Plan) checkNeeds(ctx context.Context) (failures []error) {
	if p.found == nil || p.SSH == "" && !p.copiesAny() {
		return nil
	}
	if p.found.Tie != "" {
		failures = append(failures, refusal("%s", p.found.Tie))
	}
	if !p.assumesAll() {
		failures = slices.Concat(failures, p.doubts, p.checkPaths(ctx), p.checkBundles(ctx))
	}
	if p.Prepares() {
		return failures
	}
	if !p.assumesAll() {
		failures = append(failures, p.checkSoftware(ctx))
	}
	return append(failures, p.checkEngine(ctx))
}

// runOwnCheck runs the cluster's `check`, each line of which must succeed.
func (p Plan) runOwnCheck(ctx context.Context) error {
	if p.config.Check == "" {
		return nil
	}
	script := "cd; set -e; eval " + shell.Quote(p.config.Check)
	_, err := p.checks.recall(ctx, script, p.record.SubmittedAt, func() (string, error) {
		result, err := p.Run(p.all.ctx, remote.Command{Script: script})
		if err == nil && result.Status != 0 {
			first, _, _ := strings.Cut(p.config.Check, "\n")
			err = refusal("its check (%s) failed: %s; mend that there, or change `check:`", first, result.Complaint())
		}
		return "passed", err
	})
	return err
}

// assumed reports whether the user has waived the checks of one of the names.
func (e Entry) assumed(names ...string) bool { return e.isListed(e.config.Assume, names...) }

func (e Entry) assumesAll() bool { return slices.Contains(e.config.Assume, "*") }

// refusal returns an error that keeps the cluster out of the race for good.
func refusal(format string, args ...any) error { return backend.Refused(fmt.Errorf(format, args...)) }

// assumeRemedy is the last resort for anything that a cluster lacks.
func assumeRemedy(name string) string {
	return fmt.Sprintf("if the job does without it, `assume: [%s]`", federation.Quote(name))
}
