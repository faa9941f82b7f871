package stage

import (
	"cmp"
	"context"
	"debug/elf"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// A trace is where a path leads, once the links that are copied with it have been followed.
type trace struct {
	placement.Prefix
	// copied says that it will be there. If not, omitted may say why, and cause is the name at home that is left out.
	copied  bool
	omitted mirror.Omission
	cause   string
	viaLink bool
}

func (p Plan) trace(name placement.Prefix) trace {
	t := trace{Prefix: name}
	const mostLinks = 16
	for range mostLinks {
		t.omitted = ""
		followed := false
		for _, folder := range p.Place.Folders {
			rest, inside := placement.Inside(folder.There, t.There)
			isAbove := holds(t.There, folder.There) && !folder.Shared
			if isAbove && (folder.Send || !inside || isFolder(folder.Home)) {
				levels := strings.Count(folder.There, "/") - strings.Count(t.There, "/")
				t.copied, t.Home = true, path.Join(folder.Home, strings.Repeat("../", levels))
				return t
			}
			if !inside || !folder.Send || folder.Shared {
				continue
			}
			if why, cause := p.all.mirrors.Omits(folder, rest); why != "" {
				t.omitted, t.cause = why, path.Join(folder.Home, cause)
				continue
			}
			t.Prefix, followed = p.throughLink(folder.Prefix, rest)
			if followed {
				break
			}
			_, err := os.Lstat(t.Home)
			t.copied = err == nil
			return t
		}
		if !followed {
			break
		}
		t.viaLink = true
	}
	return t
}

// throughLink follows the first link on the way to a name in a mirrored folder, on both sides.
func (p Plan) throughLink(folder placement.Prefix, name string) (at placement.Prefix, followed bool) {
	at = folder
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if target, err := os.Readlink(path.Join(at.Home, part)); err == nil {
			home, there := path.Join(at.Home, target), path.Join(at.There, target)
			if path.IsAbs(target) {
				home, there = target, p.Place.Relink(target)
			}
			rest := path.Join(parts[i+1:]...)
			return placement.Prefix{Home: path.Join(home, rest), There: path.Join(there, rest)}, true
		}
		at = placement.Prefix{Home: path.Join(at.Home, part), There: path.Join(at.There, part)}
	}
	return at, false
}

func (p Plan) bothNames(home string) placement.Prefix {
	there, _ := p.Place.Map(home)
	return placement.Prefix{Home: home, There: there}
}

func (p Plan) travels(home string) bool { return p.trace(p.bothNames(home)).copied }

// checkPaths looks for all paths at once, and reports the first that is missing.
func (p Plan) checkPaths(ctx context.Context) error {
	failures := make([]error, len(p.found.Paths))
	var looking sync.WaitGroup
	for i, need := range p.found.Paths {
		looking.Go(func() { failures[i] = p.checkPath(ctx, need) })
	}
	looking.Wait()
	return cmp.Or(failures...)
}

func (p Plan) checkPath(ctx context.Context, need needs.Path) error {
	t := p.trace(p.bothNames(need.Home))
	if need.Optional || need.Ambient || p.assumed(need.Home, t.Home) {
		return nil
	}
	if t.copied {
		return p.fitsMachine(ctx, need, t.Home)
	}
	_, mapped := p.Place.Map(t.Home)
	if need.Output && mapped && !t.viaLink && need.Unset == "" {
		return nil
	}
	found, err := p.checks.recall(ctx, "path "+t.There, p.record.SubmittedAt, func() (string, error) {
		present, err := p.lookups.Call(p.all.ctx, t.There)
		if present[t.There] {
			return "present", err
		}
		return "", err
	})
	own := ownFolder(t.Home)
	switch {
	case err != nil:
		return err
	case found == "" || need.Unset != "":
		return p.missing(need, t)
	case mapped || own == "" || need.Role != "" || p.SSH == "":
		return nil
	}
	if shared, err := p.isShared(ctx, t.Prefix, p.record.SubmittedAt); shared || err != nil {
		return err
	}
	return refusal("the job names %s, which is yours and is another folder there; "+
		"accept that with `paths: {%s: %[2]s}`, or have it copied with `send: [%s]` or `fetch: [%[3]s]`",
		t.Home, yamlWord(own), yamlWord(t.Home))
}

// ownFolder returns the outermost of the user's own folders that hold a path, if the path is the user's.
// All of the system is root's, so root has none.
func ownFolder(name string) (own string) {
	for ; name != "/" && os.Getuid() != 0; name = filepath.Dir(name) {
		info, err := os.Stat(name)
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			break
		}
		own = name
	}
	return own
}

func (p Plan) missing(need needs.Path, t trace) error {
	what := strings.TrimSpace(need.Role + " " + t.There)
	if t.viaLink {
		what += " (behind " + need.Home + ")"
	}
	if need.In != "" {
		what += ", which " + need.In + " names"
	}
	home := yamlWord(p.withTilde(t.Home))
	assume := assumeRemedy(p.withTilde(t.Home))
	there, _ := p.Place.Map(t.Home)
	switch {
	case need.Unset != "":
		return refusal("the job finds %s by $%s, which is not set there; set it with `env: {%[2]s: VALUE}`, or %s",
			need.Home, need.Unset, assume)
	case t.omitted == mirror.Environment:
		return refusal("it lacks %s, and %s %s, which is not copied; "+
			"build it there, or name one with `paths: {%s: PATH}`",
			what, t.cause, t.omitted, yamlWord(p.withTilde(t.cause)))
	case t.omitted != "":
		return refusal("it lacks %s, since %s %s; copy it with `send: [%s]`, or %s",
			what, t.cause, t.omitted, home, assume)
	case need.In != "" && there != t.There:
		return refusal("it lacks %s; only the job's script is rewritten, "+
			"so use a relative path or $HOME in that file, or %s", what, assume)
	case need.Role != "":
		return refusal("it lacks %s; give its name there with `paths: {%s: PATH}`", what, home)
	case need.Output:
		return refusal("it lacks %s, where the job would write; have it made and brought home with `fetch: [%s]`, "+
			"or map it with `paths: {%[2]s: PATH}`", what, home)
	default:
		return refusal("it lacks %s; give its name there with `paths: {%s: PATH}`, copy it with `send: [%[2]s]`, or %s",
			what, home, assume)
	}
}

// machines holds what uname calls the processors that a program may be built for.
var machines = map[elf.Machine]string{
	elf.EM_X86_64:  "x86_64",
	elf.EM_AARCH64: "aarch64",
	elf.EM_PPC64:   "ppc64",
	elf.EM_RISCV:   "riscv",
}

// fitsMachine refuses a copied program that was built for another processor.
func (p Plan) fitsMachine(ctx context.Context, need needs.Path, home string) error {
	if need.Role == "" {
		return nil
	}
	program, err := elf.Open(home)
	if err != nil {
		return nil //nolint:nilerr // a script runs anywhere
	}
	defer program.Close()
	theirs, err := p.Fact(ctx, "machine", "uname -m")
	built := machines[program.Machine]
	if err != nil || strings.HasPrefix(theirs, built) {
		return err
	}
	return refusal("%s is built for %s, and the cluster is %s; "+
		"build it in the script, or if its compute nodes differ, `assume: [%s]`",
		home, built, strings.TrimSpace(theirs), yamlWord(p.withTilde(home)))
}

// lookUp reports which of the paths the user can reach there.
func (c *Cluster) lookUp(ctx context.Context, names []string) (map[string]bool, error) {
	script := "for name in " + shell.Join(names...) +
		`; do [[ ! -r $name && ! -x $name ]] || printf '%s\0' "$name"; done`
	output, err := remote.Output(ctx, c.Site, remote.Command{Script: script})
	present := map[string]bool{}
	for name := range strings.SplitSeq(string(output), "\x00") {
		present[name] = true
	}
	return present, err
}
