package site

import (
	"context"
	"fmt"
	"strings"

	"jobrace/wrapper/internal/placement"
)

// variables is what an Entry knows of the environment besides what travels, which its job holds.
type variables struct {
	// wholeEnv holds all that were submitted, and homeLogin those of a fresh login.
	wholeEnv, homeLogin []string
	// withheld names the user's own variables that stay home as secrets.
	withheld []string
}

// chooseVariables leaves the job with those that travel.
func (e *Entry) chooseVariables(ctx context.Context) (err error) {
	e.wholeEnv = e.job.Env
	if e.ssh == "" {
		e.job.Env = placement.AllVariables(e.wholeEnv)
		return nil
	}
	if e.homeLogin, err = e.all.login.get(ctx); err != nil {
		return fmt.Errorf("reading this machine's login environment: %w", err)
	}
	e.job.Env, e.withheld = placement.OwnVariables(e.wholeEnv, e.homeLogin, e.record.Named)
	return nil
}

// Variables names the user's variables that go to another machine, and those that are withheld as secrets.
func (e Entry) Variables() (travelling, withheld []string) {
	if e.ssh == "" {
		return nil, nil
	}
	for _, pair := range e.job.Env {
		name, _, _ := strings.Cut(pair, "=")
		travelling = append(travelling, name)
	}
	return travelling, e.withheld
}
