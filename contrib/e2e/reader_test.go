//go:build testbed

package e2e

import (
	"cmp"
	"regexp"
	"strings"

	"jobrace/contrib/readme"
)

// A reader does on a terminal what the guide says, and compares what she sees with what it shows.
type reader struct {
	*terminal
	// ids maps the guide's job ids to hers.
	ids map[string]string
}

// A cue is what happens around the reader while the guide goes on. Cues are taken in order, each at the next command
// that begins with at. before runs ahead of that command, and during once it has been typed.
type cue struct {
	at             string
	before, during func()
	// varies says that the numbers in the output depend on timing.
	varies bool
}

var (
	// looks do no harm twice, and are repeated until the jobs have come as far as in the guide.
	looks = regexp.MustCompile(`^(jobrace (status|stats|logs|pull)|squeue|condor_q|tail)\b`)
	// reports have times, sizes and the peers' ids in them, so their numbers are not compared.
	reports = regexp.MustCompile(`^(jobrace|sbatch --race-wait|squeue|condor_q)\b`)
	newID   = regexp.MustCompile(`(?:Submitted batch job|submitted to cluster) (\d+)`)
	number  = regexp.MustCompile(`\d+`)
)

// newReader opens a terminal after the given commands.
func (u *user) newReader(before string) *reader {
	return &reader{terminal: u.openTerminal(200, before), ids: map[string]string{}}
}

func (r *reader) follow(steps []readme.Step, cues ...cue) {
	r.Helper()
	for _, step := range steps {
		if step.File != "" {
			r.must(r.Do(step.Text, "on", r.site, "cat >"+r.shared("saved")))
			r.do("cp " + r.shared("saved") + " " + step.File)
			continue
		}
		var c cue
		if len(cues) > 0 && strings.HasPrefix(step.Command, cues[0].at) {
			c, cues = cues[0], cues[1:]
		}
		r.take(step, c)
	}
	if len(cues) > 0 {
		r.Errorf("the guide never comes to %q", cues[0].at)
	}
}

func (r *reader) take(step readme.Step, c cue) {
	r.Helper()
	if c.before != nil {
		c.before()
	}
	var output string
	agrees := func() bool {
		r.start(r.withHerIDs(step.Command))
		if c.during != nil {
			c.during()
		}
		output = r.finish(0)
		shown, got := newID.FindStringSubmatch(step.Text), newID.FindStringSubmatch(output)
		if shown != nil && got != nil {
			r.ids[shown[1]] = got[1]
		}
		return readme.Shows(r.withHerIDs(step.Text), output, !c.varies && !reports.MatchString(step.Command))
	}
	// The log has the real output, from which a page is brought up to date.
	defer func() { r.Logf("\n$ %s\n%s", step.Command, output) }()
	if looks.MatchString(step.Command) {
		r.await("what the guide shows:\n"+step.Text, agrees)
	} else if !agrees() {
		r.Errorf("for %q the guide shows:\n%s", step.Command, step.Text)
	}
}

func (r *reader) withHerIDs(text string) string {
	return number.ReplaceAllStringFunc(text, func(n string) string { return cmp.Or(r.ids[n], n) })
}

// agree answers the question with which jobrace init ends.
func (r *reader) agree() {
	r.see(`\[Y/n\]\s*\z`)
	r.answer("")
}

// prolong makes `sleep SECONDS` on a site last until release, so that a job runs for as long as the reader looks at it.
func (u *user) prolong(site, seconds string) {
	u.wrap(site, "sleep", `[[ $1 == `+seconds+` ]] || exec $real "$@"`+"\n"+u.awaitRelease())
}

// An engine is a section of the guide's page on engines. The engine's own test has a harder workflow than a reader
// would, so it adds to the settings and to the first command, and then follows the rest.
type engine struct {
	settings, command string
	rest              []readme.Step
}

func guidedEngine(steps []readme.Step) (e engine) {
	if steps[0].File != "" {
		e.settings, steps = steps[0].Text, steps[1:]
	}
	e.command, e.rest = steps[0].Command, steps[1:]
	return e
}

func (e engine) followRest(u *user) { u.newReader(u.environment()).follow(e.rest) }
