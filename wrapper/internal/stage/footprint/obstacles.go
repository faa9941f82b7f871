package footprint

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage/mirror"
)

// object notes why the job cannot go there, unless the user has waived that.
func (f *Footprint) object(e *Entry, format string, args ...any) {
	if e.Treatment = Missed; !e.isWaived {
		f.obstacles = append(f.obstacles, fmt.Errorf(format, args...))
	}
}

func (f *Footprint) word(name string) string { return federation.Quote(f.withTilde(name)) }

func (f *Footprint) objectOmitted(e *Entry) {
	f.object(e, "the job reads %s, and the cluster has not the same; it is not copied, since %s %s; "+
		"copy it with `send: [%s]`, or if the job does without it, `assume: [%[4]s]`",
		f.withTilde(e.Path), f.withTilde(e.Cause), e.Omitted, f.word(e.Path))
}

func (f *Footprint) objectReplaced(e *Entry) {
	f.object(e, "the job would replace your own %s there, which is not as at home; if it may, `assume: [%s]`",
		e.There, f.word(e.Path))
}

func (f *Footprint) objectWhole(e *Entry) {
	f.object(e, "the job names all of %s, which is too much to look through; name the folders in it that it reads",
		f.withTilde(e.Path))
}

func (f *Footprint) objectBehindShared(e *Entry, link string) {
	f.object(e, "the link %s is shared with the cluster, and %s behind it is not; name that by its own path",
		f.withTilde(link), f.withTilde(e.Path))
}

func (l *layout) objectUnrewritten(file string) {
	if innermost(l.Assumed, file) == "" {
		l.obstacles = append(l.obstacles, fmt.Errorf("%s spells out paths that are others there, and the cluster "+
			"does not read a copy of it; use relative paths or $HOME in it", l.withTilde(file)))
	}
}

func (l *layout) objectOwnImports(e *Entry) {
	for _, line := range ownImports.FindAllString(string(l.Job.Script), -1) {
		if strings.Count(line, "PYTHONPATH") == 1 && !l.isInProject(e.Path) {
			l.obstacles = append(l.obstacles, fmt.Errorf("the script sets PYTHONPATH afresh, so Python would not find "+
				"home's version of %s; add `:$PYTHONPATH` to it", l.withTilde(e.Path)))
			return
		}
	}
}

func (l *layout) objectLinked(e *Entry, command string) {
	l.obstacles = append(l.obstacles, fmt.Errorf("%s is a link to the cluster's own there, which %s would not follow; "+
		"write it as %[1]s in the job's script", l.withTilde(e.spellings[0]), command))
}

// objectTilde finds ~ with the user's name, which the shell looks up without $HOME.
func (l *layout) objectTilde() {
	tilde := "~" + l.Env["USER"]
	spelt := regexp.MustCompile(`(?m)^[^#\n]*(^|[\s=:])` + regexp.QuoteMeta(tilde) + `([/\s]|$)`)
	if tilde != "~" && spelt.Match(l.Job.Script) {
		l.obstacles = append(l.obstacles, fmt.Errorf("the script has %s, which there is not home's; write ~", tilde))
	}
}

// TooLarge says what the user can do about a send that Lighten could not make smaller.
func (f *Footprint) TooLarge(failure mirror.TooLargeError, script string) error {
	name := failure.Folder.Home
	if len(failure.Heavy) > 0 {
		name = failure.Heavy[0]
	}
	if f.isInProject(name) && !f.IsRoot(f.Dir) {
		return failure
	}
	for _, heavy := range failure.Heavy {
		if _, exact := f.sent(heavy); exact != nil {
			name = heavy
			break
		}
	}
	if f.listedAt(name) != nil {
		return fmt.Errorf("%s has more than %s to copy; copy it once with `jobrace sync`",
			f.withTilde(f.listedAt(name).Path), failure.Limit)
	}
	return fmt.Errorf("%s has more than %s to copy, and the cluster has not the same at %s; "+
		"carry it there once with `jobrace sync %s`, share it among projects with `send: [%s]` and `jobrace sync`, "+
		"or raise the limit (`%s`)",
		f.withTilde(name), failure.Limit, path.Clean(f.ownName(name)), script, f.word(name), failure.Raise)
}
