package stage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

// checkSecrets refuses a job that would bring a secret along in its script, or miss one among its variables.
func (p Plan) checkSecrets(ctx context.Context) error {
	if p.SSH == "" {
		return nil
	}
	text := string(p.job.Script) + "\n" + strings.Join(p.job.Args, " ")
	if !p.asHome && !slices.Contains(p.config.Allow, federation.AllowScript) && secret.InCode(text) {
		return refusal("the job's script or arguments hold what looks like a secret; let them go there with %s",
			withAdded("allow", p.config.Allow, federation.AllowScript))
	}
	if len(p.withheld) == 0 {
		return nil
	}
	login, err := p.peerLogin(ctx)
	if err != nil {
		return err
	}
	home, peer := environ.Parse(p.wholeEnv), environ.Parse(login)
	var missed, uses []string
	for _, variable := range p.withheld {
		name := environ.Word(variable)
		_, isGiven := p.config.Env[name]
		if isGiven || peer[variable] == home[variable] || slices.Contains(p.config.Assume, name) {
			continue
		}
		if p.code().Names(name) {
			missed, uses = append(missed, name), append(uses, name)
		} else if reader := p.code().Reader(name); reader != "" {
			missed, uses = append(missed, name), append(uses, name+" (through "+reader+")")
		}
	}
	if missed == nil {
		return nil
	}
	return refusal("the job may use %s, and secrets stay home; let it go there with %s, "+
		"or if the job does without it, %s", strings.Join(uses, ", "),
		withAdded("allow", p.config.Allow, missed...), withAdded("assume", p.config.Assume, missed...))
}

// checkWithheld refuses a job that would miss one of the credentials that a send of the folder has left out.
func (c *Cluster) checkWithheld(
	fed federation.Federation, place placement.Placement, folder placement.Folder, private []string,
) error {
	cluster, _ := fed.Cluster(c.Name)
	var missed []string
	for _, name := range private {
		name = path.Join(folder.Home, name)
		if !isFolder(folder.Home) {
			name = folder.Home
		}
		covers := func(pattern string) bool { return needs.Covers(pattern, name) }
		if !c.isListed(slices.Concat(fed.Send, cluster.Assume), name) && slices.ContainsFunc(place.Uses, covers) {
			missed = append(missed, c.withTilde(name))
		}
	}
	if missed == nil {
		return nil
	}
	slices.Sort(missed)
	what := missed[0] + ", which looks like a credential"
	if len(missed) > 1 {
		what = fmt.Sprintf("%s and %d more that look like credentials", missed[0], len(missed)-1)
	} else if line := secret.Line(c.expandTilde(missed[0])); line > 0 {
		what += fmt.Sprintf(" (line %d)", line)
	}
	const mostListed = 5
	for len(missed) > mostListed {
		for i, name := range missed {
			if name != c.withTilde(folder.Home) {
				missed[i] = path.Dir(name)
			}
		}
		slices.Sort(missed)
		missed = slices.Compact(missed)
	}
	return refusal("the job may read %s; copy it with %s, or if the job does without it, %s",
		what, withAdded("send", fed.Send, missed...), withAdded("assume", cluster.Assume, missed...))
}

// withAdded returns the line of the federation file that a key needs in order to list more.
func withAdded(key string, present []string, more ...string) string {
	items := slices.Concat(present, more)
	for i, item := range items {
		items[i] = federation.Quote(item)
	}
	return "`" + key + ": [" + strings.Join(items, ", ") + "]`"
}
