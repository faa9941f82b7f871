package stage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/software"
)

// This file is for a job whose home is another machine, as from a laptop. Home gets the working folder, and has all
// else of its own. So for all else a peer is compared with home, and not with this machine.

// distantHome returns the job's entry for its home.
func (p Plan) distantHome() Entry {
	home := p.Entry
	home.config, _ = p.record.Federation.Cluster(p.record.Home.Cluster)
	home.Cluster = p.all.For(home.config)
	return home
}

// adoptHomeLogin has the job read with the folders that home's site names, such as $SCRATCH.
func (p *Plan) adoptHomeLogin(ctx context.Context) error {
	login, err := p.distantHome().peerLogin(ctx)
	own := environ.Parse(p.wholeEnv)
	for _, pair := range login {
		name, value, _ := strings.Cut(pair, "=")
		if _, isSet := own[name]; !isSet && path.IsAbs(value) && !placement.IsHostVariable(name) {
			p.wholeEnv, p.homeLogin = append(slices.Clip(p.wholeEnv), pair), append(slices.Clip(p.homeLogin), pair)
		}
	}
	return err
}

// surveyPaths prints a word for each of its arguments: absent, writable (absent, and could be made), software, large,
// a digest of an environment's packages, or one of the names, sizes and contents in it. Times stand for the contents of
// a large folder.
const surveyPaths = `export LC_ALL=C
for name; do
  at=$name kind= environment=
  while [[ $at ]]; do
    [[ $environment || ! -O $at || ! -e $at/pyvenv.cfg && ! -e $at/conda-meta ]] || environment=$at
    [[ ! -d $at/bin || ! -d $at/lib || $at -ef ~ ]] || kind=software
    at=${at%/*}
  done
  if [[ ! -e $name ]]; then
    at=$name
    until [[ -e $at/ ]]; do at=${at%/*}; done
    if [[ -w $at/ && $at != /tmp && $at != /var/tmp ]]; then echo writable; else echo absent; fi
  elif [[ $environment && $name != */conda.sh ]]; then
    (set -- "$environment"; ` + software.ListPackages + `)
  elif [[ $kind || $name == ~/.* || $name == /etc/* || ! -w $name && -f $name && -x $name ]]; then
    echo software
  else
    listing=$(find -L "$name" -type f -printf '%s %T@ %P\n' 2>/dev/null | head -n 200001 | sort -k 3)
    if (($(wc -l <<<"$listing") > 200000)); then
      echo large
    elif (($(awk '{ n += $1 } END { print (n > 2 ^ 26) }' <<<"$listing"))); then
      sed 's/\.[0-9]* / /' <<<"$listing" | sha256sum
    else
      { cut -d ' ' -f 1,3- <<<"$listing"; find -L "$name" -type f -print0 | sort -z | xargs -0r cat; } | sha256sum
    fi
  fi
done 2>/dev/null`

func (e Entry) survey(ctx context.Context, own placement.Placement, names []string) ([]string, error) {
	var there []string
	for _, name := range names {
		mapped, _ := own.Map(name)
		there = append(there, mapped)
	}
	script := "set -- " + shell.Join(there...) + "\n" + surveyPaths
	said, err := e.checks.recall(ctx, script, e.record.SubmittedAt, func() (string, error) {
		output, err := remote.Output(e.all.ctx, e.Site, remote.Command{Script: script, Patience: softwarePatience})
		return string(output), err
	})
	words := strings.Split(said, "\n")
	if err == nil && len(words) != len(names)+1 {
		err = fmt.Errorf("looking at the job's paths on %s gave %q", e.Name, said)
	}
	return words, err
}

// compareWithHome takes from what was found all that home has of its own, and sees that the cluster has the same.
func (p *Plan) compareWithHome(ctx context.Context) error {
	home := p.distantHome()
	prefixes, err := home.prefixes(ctx, home.config)
	if err != nil {
		return err
	}
	atHome := placement.Placement{Prefixes: prefixes}
	named := map[string]needs.Path{}
	for _, name := range p.found.Absent {
		named[name] = needs.Path{Home: name}
	}
	p.found.Paths = slices.DeleteFunc(p.found.Paths, func(need needs.Path) bool { return need.Ambient })
	for _, need := range p.found.Paths {
		if name := wholeName(need); p.isHomesOwn(name) && !p.Footprint.IsRoot(name) {
			named[name] = need
		}
	}
	var names []string
	for name := range named {
		names = append(names, name)
	}
	slices.Sort(names)
	homes, err := home.survey(ctx, atHome, names)
	if err != nil {
		return err
	}
	theirs, err := p.survey(ctx, p.Footprint.Own(), names)
	if err != nil {
		return err
	}
	for i, name := range names {
		if p.judgeAgainstHome(name, named[name], homes[i], theirs[i]) {
			p.found.Paths = slices.DeleteFunc(p.found.Paths, func(need needs.Path) bool {
				return wholeName(need) == name
			})
		}
	}
	return p.compareCommands(ctx, home, atHome)
}

func wholeName(need needs.Path) string {
	if need.New != "" {
		return need.New
	}
	return need.Home
}

// isHomesOwn reports whether home's job does not get this machine's version of a name.
func (p Plan) isHomesOwn(name string) bool {
	if p.isListed(slices.Concat(p.record.Federation.Send, p.record.Send, p.job.Inputs, p.job.Outputs), name) {
		return false
	}
	return !holds(p.job.Dir, name) || p.omits(p.job.Dir, name) || !exists(name) && p.Footprint.IsRoot(p.job.Dir) ||
		!exists(name) && strings.Contains(name, "/bin/")
}

// judgeAgainstHome reports whether the name has been dealt with. If not, home lacks it, and it is this machine's.
func (p *Plan) judgeAgainstHome(name string, need needs.Path, home, theirs string) bool {
	there, _ := p.Footprint.Own().Map(name)
	assume := assumeRemedy(p.withTilde(name))
	isAbsent := theirs == "absent" || theirs == "writable"
	switch {
	case home == "absent" || home == "writable" && (exists(name) || p.Footprint.MayMake(name)):
		return !exists(name) && home == "absent" || !p.Footprint.Travels(name)
	case p.assumed(name) || home == "software" && (!isAbsent || need.Optional) || home == theirs && len(home) > 60:
		p.Footprint.AddClustersOwn(name)
	case home == "writable":
		p.doubts = append(p.doubts, refusal("the job may write %s on %s, and this machine has no such folder to bring "+
			"it to; write under the working folder or ~", name, p.record.Home.Cluster))
	case isAbsent:
		p.doubts = append(p.doubts, refusal("it lacks %s, which %s has; put it there, give its name there with "+
			"`paths: {%s: PATH}`, or %s", there, p.record.Home.Cluster, federation.Quote(p.withTilde(name)), assume))
	default:
		p.doubts = append(p.doubts, refusal("its %s is not shown to be the same as that of %s; copy it there with its "+
			"times, or if it will do, `assume: [%s]`", there, p.record.Home.Cluster,
			federation.Quote(p.withTilde(name))))
	}
	return true
}

// compareCommands makes the cluster need just the commands and modules that home has.
func (p *Plan) compareCommands(ctx context.Context, home Entry, atHome placement.Placement) error {
	for _, name := range p.found.Unknown {
		step := needs.Step{Script: "command -v " + shell.Quote(name), Need: needs.Command, Name: name}
		p.found.Steps = append(p.found.Steps, step)
	}
	steps := slices.Clone(p.found.Steps)
	for i, step := range steps {
		if step.Need == needs.Module {
			name, _ := p.homeModule(step)
			steps[i].Script = "module load " + shell.Quote(name)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	script := Plan{Entry: home, found: p.found}.replay(steps, atHome) + ":"
	said, err := home.checks.recall(ctx, "steps "+script, p.record.SubmittedAt, func() (string, error) {
		output, err := remote.Output(p.all.ctx, home.Site, remote.Command{Script: script, Patience: softwarePatience})
		return "\n" + string(output), err
	})
	for i, step := range steps {
		if step.Need == needs.Command && strings.Contains(said, fmt.Sprintf("\n%d\n", i)) {
			p.found.Steps[i].Need = ""
		}
	}
	return err
}
