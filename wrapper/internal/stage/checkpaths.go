package stage

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"sync"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/software"
)

// unread is the entry of assume that waives the reading of all of a job.
const unread = "unread"

// checkPaths looks at once for all that the job is to take from the cluster.
func (p Plan) checkPaths(ctx context.Context) []error {
	named := p.Footprint.Named()
	failures := make([]error, len(named))
	var looking sync.WaitGroup
	for i, e := range named {
		if e.Treatment != footprint.Left || !p.Prepares() {
			looking.Go(func() { failures[i] = p.checkPath(ctx, e) })
		}
	}
	looking.Wait()
	if len(p.found.Unread) > 0 && !slices.Contains(p.config.Assume, unread) {
		failures = append(failures, refusal("%s is too long or names too much to be read to its end; "+
			"if all that the job needs is in its project or listed with `send`, `assume: [%s]`",
			p.withTilde(cmp.Or(p.found.Unread[0], "the script")), unread))
	}
	return slices.Concat(p.obstacles, failures)
}

func (p Plan) checkPath(ctx context.Context, e footprint.Entry) error {
	isHidden := e.Omitted == mirror.DotFile && e.Need.Output
	switch {
	case e.Need.Optional || e.IsWaived() || isHidden:
		return nil
	case e.Treatment == footprint.Mirrored:
		return p.fitsMachine(ctx, e)
	case e.Need.Unset != "" && !p.Place.Tree.Sets(e.Need.Unset):
		return refusal("the job finds %s by $%s, which is not set there; set it with `env: {%[2]s: VALUE}`, or %s",
			e.Path, e.Need.Unset, assumeRemedy(p.withTilde(e.Path)))
	case e.Treatment != footprint.Left:
		return nil
	}
	if has, err := p.has(ctx, e.NearestThere()); has || err != nil {
		return err
	}
	return p.missing(e)
}

func (p Plan) missing(e footprint.Entry) error {
	what := strings.TrimSpace(e.Need.Role + " " + e.NearestThere())
	if e.Need.In != "" {
		what += ", which " + e.Need.In + " names"
	}
	home, assume := federation.Quote(p.withTilde(e.Nearest())), assumeRemedy(p.withTilde(e.Nearest()))
	switch e.Omitted {
	case mirror.DotFile, mirror.Credential:
		return refusal("it lacks %s, and %s %s; copy it with `send: [%s]`, or %s",
			what, p.withTilde(e.Cause), e.Omitted, home, assume)
	case mirror.Environment, footprint.Software:
		return refusal("it lacks %s, and %s %s, which is not copied; "+
			"build it there, or name one with `paths: {%s: PATH}`",
			what, e.Cause, e.Omitted, federation.Quote(p.withTilde(e.Cause)))
	default:
		return refusal("it lacks %s; give its name there with `paths: {%s: PATH}`, or %s", what, home, assume)
	}
}

// machines holds what uname calls the processors that a program may be built for.
var machines = map[elf.Machine]string{
	elf.EM_X86_64:  "x86_64",
	elf.EM_AARCH64: "aarch64",
	elf.EM_PPC64:   "ppc64",
	elf.EM_RISCV:   "riscv",
}

// fitsMachine refuses a copied program that was built for another processor, or a newer C library.
func (p Plan) fitsMachine(ctx context.Context, e footprint.Entry) error {
	if e.Need.Role == "" {
		return nil
	}
	program, err := elf.Open(e.Path)
	if err != nil {
		return nil //nolint:nilerr // a script runs anywhere
	}
	defer program.Close()
	theirs, glibc, err := p.system(ctx)
	built := machines[program.Machine]
	switch newest := software.Glibc(program); {
	case err != nil:
		return err
	case !strings.HasPrefix(theirs, built):
	case newest > glibc:
		built, theirs = fmt.Sprint("version 2.", newest, " of the C library"), fmt.Sprint("at 2.", glibc)
	default:
		return nil
	}
	remedy := "if its compute nodes differ,"
	if !holds(p.Footprint.Project, e.Path) {
		remedy = "build it there and"
	}
	return refusal("%s is built for %s, and the cluster is %s; %s `assume: [%s]`",
		e.Path, built, theirs, remedy, federation.Quote(p.withTilde(e.Path)))
}
