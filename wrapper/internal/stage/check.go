package stage

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// Check says whether the cluster can take the job. It changes nothing there.
// command is what the scheduler would be given.
func (p Plan) Check(ctx context.Context) (command string, err error) {
	client, cluster, err := p.Backend(ctx)
	if err != nil {
		return "", err
	}
	submission, err := p.Submission(p.Place, p.Place.AttemptFolder("ID"))
	if err != nil {
		return "", err
	}
	// The backend hears of the job's paths only once the cluster is known to have them.
	submission.Needs = nil
	if command, err = client.Check(ctx, cluster, submission); err != nil {
		return "", err
	}
	if err := p.checks.refusal(requestOf(submission), p.record.SubmittedAt); err != nil {
		return "", err
	}
	if !p.asHome {
		if err := p.checkSharing(ctx, p.record, p.wholeJob(), p.Place); err != nil {
			return "", err
		}
	}
	for _, check := range []func(context.Context) error{p.checkSecrets, p.checkNeeds, p.runOwnCheck} {
		if err := check(ctx); err != nil {
			return "", err
		}
	}
	if p.Place.RequiredPaths == nil {
		return command, nil
	}
	submission.Needs = p.Place.RequiredPaths
	return client.Check(ctx, cluster, submission)
}

// checkNeeds looks on the cluster for what the scan has found.
func (p Plan) checkNeeds(ctx context.Context) error {
	if p.found == nil {
		return nil
	}
	if !p.assumesAll() {
		if err := p.checkPaths(ctx); err != nil {
			return err
		}
		if err := p.checkSoftware(ctx); err != nil {
			return err
		}
	}
	return p.checkEngine(ctx)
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
	return fmt.Sprintf("if the job does without it, `assume: [%s]`", yamlWord(name))
}

// yamlWord writes text so that it can stand inside YAML's brackets.
func yamlWord(text string) string {
	if shell.IsPlain(strings.TrimPrefix(text, "~/")) && !strings.ContainsAny(text, ",:@%") {
		return text
	}
	return strconv.Quote(text)
}
