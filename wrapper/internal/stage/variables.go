package stage

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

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
	cluster, _ := e.record.Federation.Cluster(e.Name)
	host, _ := os.Hostname()
	e.homeLogin = home.env
	e.job.Env, e.withheld = environ.Submission{
		Env: e.wholeEnv, Named: e.record.Named, Allowed: cluster.Allow, Site: home.site, Login: environ.Parse(home.env),
		HomeNames: []string{e.record.Home.Cluster, host},
		InCode:    func(word string) bool { return e.code().Names(word) },
		Peer: sync.OnceValue(func() environ.Set {
			var listing string
			// A cluster that is kept out is not to be contacted.
			if e.asHome || e.all.store.Absence(e.Name, e.record.Rules.HomeOut, time.Now()) == "" {
				listing, err = e.ask(ctx, listVariables, 0)
			}
			return environ.Parse(strings.Split(listing, "\x00"))
		}),
	}.Sort()
	return err
}

// Variables names the user's variables and functions that go to another machine, and those that are withheld as secrets.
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
