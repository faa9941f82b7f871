package stage

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// variables is what an Entry knows of the environment besides what travels, which its job holds.
type variables struct {
	// wholeEnv holds all that were submitted, and homeLogin those of a fresh login.
	wholeEnv, homeLogin []string
	// withheld names the user's own variables that stay home as secrets.
	withheld []string
	// code is read when it is first needed.
	code func() *needs.Code
}

// chooseVariables leaves the job with those that travel.
func (e *Entry) chooseVariables(ctx context.Context) error {
	whole := e.job
	e.wholeEnv, e.code = whole.Env, sync.OnceValue(func() *needs.Code { return needs.ReadCode(whole) })
	if e.SSH == "" {
		e.job.Env = placement.AllVariables(e.wholeEnv)
		return nil
	}
	home, err := e.all.login.get(ctx)
	if err != nil {
		return fmt.Errorf("reading this machine's login environment: %w", err)
	}
	host, _ := os.Hostname()
	e.homeLogin = home.env
	e.job.Env, e.withheld = environ.Submission{
		Env:       e.wholeEnv,
		Named:     e.record.Named,
		Allowed:   e.config.Allow,
		Site:      home.site,
		Login:     environ.Parse(home.env),
		HomeNames: []string{e.record.Home.Cluster, host},
		InCode:    func(word string) bool { return e.code().Names(word) },
		Peer: sync.OnceValue(func() environ.Set {
			var login []string
			// A cluster that is kept out is not to be contacted.
			if e.asHome || e.all.store.Absence(e.Name, e.record.Rules.HomeOut, time.Now()) == "" {
				login, err = e.peerLogin(ctx)
			}
			return environ.Parse(login)
		}),
	}.Sort()
	return err
}

// wholeJob returns the job with all the variables that it was submitted with.
func (e Entry) wholeJob() job.Job {
	whole := e.job
	whole.Env = e.wholeEnv
	return whole
}

// peerLogin returns the environment of a login on the cluster, which may be the answer that an earlier job got.
func (e Entry) peerLogin(ctx context.Context) ([]string, error) {
	listing, err := e.checks.recall(ctx, listVariables, e.record.SubmittedAt, func() (string, error) {
		output, err := remote.Output(e.all.ctx, e.Site, remote.Command{Script: listVariables})
		return string(output), err
	})
	return strings.Split(listing, "\x00"), err
}

// Variables names the user's variables and functions that go to another machine, and those withheld as secrets.
func (e Entry) Variables() (travelling, withheld []string) {
	if e.SSH == "" {
		return nil, nil
	}
	for _, pair := range e.job.Env {
		name, _, _ := strings.Cut(pair, "=")
		travelling = append(travelling, environ.Word(name))
	}
	for _, name := range e.withheld {
		withheld = append(withheld, environ.Word(name))
	}
	return travelling, withheld
}
