package software

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/placement"
)

// Spack itself is never carried: it is large, and its database holds home's paths. What `spack load` does to the
// variables is noted at home. The packages that these then lead to are carried, with a small script in Spack's place
// that does the same.

const spackSetup = "share/spack/setup-env.sh"

func nearestWith(name, mark string) string {
	for at := name; at != "/" && at != "."; at = path.Dir(at) {
		if exists(path.Join(at, mark)) {
			return at
		}
	}
	return ""
}

func spackRoot(name string) string { return nearestWith(name, "bin/spack") }

func spackPrefix(name string) string { return nearestWith(name, ".spack/spec.json") }

// IsSpack reports whether the bundle stands in for Spack.
func (b *Bundle) IsSpack() bool { return b.Kind == SpackLoader }

// Known returns the names by which the job knows the bundle. The first has no links in it.
func (b *Bundle) Known() []string {
	if b.IsSpack() {
		return b.Names[1:]
	}
	return b.Names
}

// A SpackUse holds the different calls that a job makes of Spack, each without --sh.
type SpackUse [][]string

// UseOfSpack returns nil unless the calls only load packages, after any that unload some.
func UseOfSpack(calls [][]string) (use SpackUse) {
	hasLoaded := false
	for _, call := range calls {
		call = slices.DeleteFunc(slices.Clone(call), func(word string) bool { return word == "--sh" })
		if len(call) < 2 || call[0] != "load" && (call[0] != "unload" || hasLoaded) || slices.Contains(call, "--list") {
			return nil
		}
		hasLoaded = hasLoaded || call[0] == "load"
		if !slices.ContainsFunc(use, func(other []string) bool { return slices.Equal(other, call) }) {
			use = append(use, call)
		}
	}
	return use
}

const spackMark = "\x00\x00"

// Script prints where Spack is and the variables, and then the status and the variables after each call by itself.
func (use SpackUse) Script() string {
	script := `type -P spack; printf '\0\0'; env -0` + "\n"
	for _, call := range use {
		script += fmt.Sprintf(`(said=$(command spack %s --sh %s) && eval "$said"; printf '\0status=%%d\0' $?; env -0) `+
			"2>/dev/null\n", call[0], shell.Join(call[1:]...))
	}
	return script
}

// A SpackCopy is what has to be carried for a SpackUse.
type SpackCopy struct {
	// Root is home's Spack, and Prefixes are the packages that the calls lead to.
	Root     string
	Prefixes []string
	cases    string
}

// Read takes the output of Script. It returns false if the calls do what no copy of packages could.
func (use SpackUse) Read(said string) (c SpackCopy, ok bool) {
	parts := strings.Split(said, spackMark)
	if c.Root = spackRoot(strings.TrimSpace(parts[0])); len(parts) != len(use)+2 || c.Root == "" {
		return c, false
	}
	before := environ.Parse(strings.Split(parts[1], "\x00"))
	for i, call := range use {
		status, variables, _ := strings.Cut(parts[i+2], "\x00")
		lines, ok := c.changes(before, environ.Parse(strings.Split(variables, "\x00")))
		if !ok || call[0] == "load" && status != "status=0" || call[0] == "unload" && lines != "" {
			return c, false
		}
		c.cases += fmt.Sprintf("%s) printf %%s %s; exit %s ;;\n",
			shell.Quote(strings.Join(call, " ")+" "), shell.Quote(lines), strings.TrimPrefix(status, "status="))
	}
	return c, c.Prefixes != nil
}

var listVariable = regexp.MustCompile(`(PATH|_DIRS|LIBS?|_HASHES)$`)

// changes returns the commands that add to the variables what after has more than before.
func (c *SpackCopy) changes(before, after environ.Set) (lines string, ok bool) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] == before[name] || !shell.IsName(name) || placement.IsJobVariable(name, nil) {
			continue
		}
		old, now := filepath.SplitList(before[name]), filepath.SplitList(after[name])
		isList := listVariable.MatchString(name)
		var added []string
		for _, element := range now {
			switch prefix := spackPrefix(element); {
			case prefix != "" && path.IsAbs(element):
				c.Prefixes = with(c.Prefixes, prefix)
			case isList && slices.Contains(old, element):
				continue
			case path.IsAbs(element) && !placement.Holds("/usr", element):
				// It is an external package, which is the site's.
				return "", false
			}
			added = append(added, element)
		}
		isGone := func(was string) bool { return was != "" && !slices.Contains(now, was) }
		if isList && slices.ContainsFunc(old, isGone) {
			return "", false
		}
		if value := shell.Quote(strings.Join(added, ":")); !isList {
			lines += "export " + name + "=" + value + ";\n"
		} else if added != nil {
			lines += fmt.Sprintf(`export %s=%s"${%[1]s:+:$%[1]s}";`+"\n", name, value)
		}
	}
	return lines, true
}

const (
	spackProgram = `#!/bin/sh
call=
for word; do [ "$word" = --sh ] || call="$call$word "; done
case $call in
%sesac
echo "jobrace: spack $* was not foreseen, and only home has Spack" >&2
exit 1
`
	spackFunction = `export SPACK_ROOT=%[1]s PATH=%[1]s/bin:"$PATH"
spack() {
  case " $* " in
    *' --sh '*) command spack "$@" ;;
    *) jobrace_spack=$(command spack "$@") && eval "$jobrace_spack" ;;
  esac
}
[ -z "${BASH-}" ] || export -f spack
`
)

// AddSpack writes the stand-in in a folder of the set's, and adds it. Its packages follow when it is prepared.
func (s *Set) AddSpack(f *Finder, c SpackCopy) error {
	folder := filepath.Join(s.Folder, fmt.Sprintf("loaders/%.8x/spack", sha256.Sum256([]byte(c.Root+c.cases))))
	for name, text := range map[string]string{
		"bin/spack": fmt.Sprintf(spackProgram, c.cases), spackSetup: fmt.Sprintf(spackFunction, shell.Quote(c.Root)),
	} {
		if name = filepath.Join(folder, name); isExecutable(name) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(name, []byte(text)); err != nil {
			return err
		}
		if err := os.Chmod(name, 0o700); err != nil { //nolint:gosec // it is a program
			return err
		}
	}
	b := f.take(folder, SpackLoader, folder)
	b.Names, b.leads = with([]string{b.Home, resolved(c.Root)}, c.Root), c.Prefixes
	return nil
}

// Covers reports whether a job that names something in home's Spack will find it in the copy.
func (c SpackCopy) Covers(name string) bool {
	rest, inside := placement.Inside(resolved(c.Root), name)
	return !inside || slices.Contains([]string{".", "bin", "bin/spack", spackSetup}, rest) ||
		slices.ContainsFunc(c.Prefixes, func(prefix string) bool { return placement.Holds(resolved(prefix), name) })
}

// addSpackPart returns the bundle for a name that Spack's stand-in or one of its packages leads to, if that is Spack's.
func (f *Finder) addSpackPart(from *Bundle, name string) *Bundle {
	switch prefix := spackPrefix(name); {
	case from.Kind != SpackLoader && from.Kind != SpackPackage:
	case prefix != "" && f.MayTake(prefix):
		return f.take(prefix, SpackPackage, prefix)
	case path.Base(name) == "sbang":
		// It runs the scripts whose first line would be too long.
		return f.take(name, Program, name)
	}
	return nil
}
