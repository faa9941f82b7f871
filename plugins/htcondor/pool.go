package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/condor"
	"jobrace/shared/shell"
)

const (
	answerLife = 10 * time.Minute
	// doubtLife is how long it counts that a pool has no such slot: one may join it,
	// or the user may have mended the job.
	doubtLife = 30 * time.Second
)

// A pool holds what has been learnt of one, which spares its collector a query for each job.
type pool struct {
	answers kit.Memo[string]

	barring sync.Mutex
	// bar says why the gate could not work there at barredAt.
	bar      string
	barredAt time.Time

	reschedules kit.Batches[struct{}]
}

func (h *htcondor) pool(cluster backend.Cluster) *pool {
	stored, _ := h.pools.LoadOrStore(cluster.Name+"\x00"+cluster.Spool, &pool{})
	return stored.(*pool)
}

func (p *pool) recall(ctx context.Context, cluster backend.Cluster, command string) (string, error) {
	return p.answers.Get(command, func() (string, time.Duration, error) {
		answers, err := ask(ctx, cluster, command)
		if err != nil {
			return "", 0, backend.Later(err)
		}
		if text := strings.TrimSpace(answers[0]); text != "" {
			return text, answerLife, nil
		}
		return "", doubtLife, nil
	})
}

func (p *pool) hasSlot(ctx context.Context, cluster backend.Cluster, constraint string) (bool, error) {
	name, err := p.recall(ctx, cluster,
		shell.Join("condor_status", "-limit", "1", "-af", "Name", "-constraint", constraint))
	if err != nil && strings.Contains(err.Error(), "invalid constraint") {
		// condor_submit says better what is wrong with it.
		return true, nil
	}
	return name != "", err
}

// checkCommands refuses a job with a command that the pool's condor_submit would pass over, as an older one may.
func (p *pool) checkCommands(ctx context.Context, cluster backend.Cluster, d *condor.Description) error {
	var trial condor.Description
	var recent []string
	trial.Set("executable", "/bin/true")
	trial.Set("should_transfer_files", "YES")
	trial.Set("request_gpus", "1")
	for _, command := range d.Commands() {
		if condor.RecentAttribute(command.Name) != "" && command.Value != "" {
			trial.Set(command.Name, command.Value)
			recent = append(recent, command.Name)
		}
	}
	text, err := trial.Text()
	if err != nil {
		return backend.Refused(err)
	}
	if recent == nil {
		return nil
	}
	// If the dry run fails, the submission says better why.
	dryRun := shell.Join(append([]string{"condor_submit"}, condor.TrialArguments...)...)
	answer, err := p.recall(ctx, cluster, dryRun+" <<<"+shell.Quote(text)+" || :")
	for ad := range condor.DryRunJobs(answer) {
		for _, name := range recent {
			if !ad.Has(condor.RecentAttribute(name)) {
				return backend.Refused(fmt.Errorf("its condor_submit does not know %s; "+
					"if the job can do without that there, `drop: [%[1]s]`", name))
			}
		}
	}
	return err
}

// A site is how an access point is set up.
type site struct {
	// sharing selects the slots that have its files and users. It is empty if there are none.
	sharing string
	home    string
	// wholeEnvironment says that getenv = true is allowed, and urls that jobs may have URLs as inputs.
	wholeEnvironment, urls bool
}

func (p *pool) site(ctx context.Context, cluster backend.Cluster) (site, error) {
	text, err := p.recall(ctx, cluster, `condor_config_val FILESYSTEM_DOMAIN UID_DOMAIN && echo "$HOME" &&
for name in SUBMIT_ALLOW_GETENV ENABLE_URL_TRANSFERS; do
  condor_config_val -subsystem shadow $name 2>/dev/null || echo unset
done`)
	if err != nil {
		return site{}, err
	}
	lines := strings.Split(text, "\n")
	if len(lines) < 5 {
		return site{}, backend.Later(fmt.Errorf("condor_config_val gave %q", text))
	}
	s := site{home: lines[2], wholeEnvironment: !condor.IsFalse(lines[3]), urls: !condor.IsFalse(lines[4])}
	sharing := fmt.Sprintf("TARGET.FileSystemDomain == %s && TARGET.UidDomain == %s",
		condor.Quote(lines[0]), condor.Quote(lines[1]))
	shares, err := p.hasSlot(ctx, cluster, strings.ReplaceAll(sharing, "TARGET.", ""))
	if shares {
		s.sharing = sharing
	}
	return s, err
}

// noteHold remembers that the pool does not let the gate work,
// so that the next jobs are not sent there only to be held.
func (p *pool) noteHold(reason string) {
	reason = holdReason(reason)
	if strings.HasPrefix(reason, gateRefused) {
		p.barring.Lock()
		defer p.barring.Unlock()
		p.bar, p.barredAt = reason, time.Now()
	}
}

func (p *pool) barred() error {
	p.barring.Lock()
	defer p.barring.Unlock()
	if time.Since(p.barredAt) < answerLife {
		return backend.Refused(errors.New(p.bar))
	}
	return nil
}
