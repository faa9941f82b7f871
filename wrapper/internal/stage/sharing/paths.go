package sharing

import (
	"path"
	"slices"
	"strings"
)

// A value is the text that a word comes to, with one of these for each part that is computed at run time.
const (
	unknown = "*"
	// private differs from job to job, and perTask among the tasks of an array.
	private = "\x00"
	perTask = "\x01"
)

// runTime returns the value of a variable that a job gets from its scheduler or its shell.
func runTime(name string) (value string, is bool) {
	switch name {
	case "$", "BASHPID", "RANDOM", "SLURM_JOB_ID", "SLURM_JOBID", "JOBRACE_ID", "JOBRACE_SIBLING":
		return private, true
	case "TMPDIR", "SLURM_TMPDIR", "_CONDOR_SCRATCH_DIR", "XDG_RUNTIME_DIR":
		return "/" + private, true
	case "SLURM_ARRAY_TASK_ID":
		return perTask, true
	}
	return unknown, strings.HasPrefix(name, "SLURM_") && name != "SLURM_SUBMIT_DIR"
}

// nodeLocal holds the folders that jobs on two nodes of one cluster do not share either.
var nodeLocal = []string{"/tmp", "/var/tmp", "/var/lock", "/run", "/dev", "/proc", "/sys"}

func (r *reader) isPrivate(full string) bool {
	return strings.Contains(full, private) ||
		!inside(r.dir, full) && slices.ContainsFunc(nodeLocal, func(folder string) bool { return inside(folder, full) })
}

// absolute takes a name whose start is not known for a relative one, though not for a private one.
func (r *reader) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	from := r.cwd
	if strings.HasPrefix(name, unknown) && r.isPrivate(from) {
		from = r.start
	}
	if len(from)+len(name) > maxValue {
		return path.Join(r.start, unknown)
	}
	return path.Join(from, name)
}

func bounded(value string) string {
	if len(value) > maxValue {
		return unknown
	}
	return value
}

func pattern(value string) string {
	value = strings.NewReplacer(private, unknown, perTask, unknown).Replace(value)
	for strings.Contains(value, "**") {
		value = strings.ReplaceAll(value, "**", unknown)
	}
	return value
}

func isKnown(value string) bool { return !strings.ContainsAny(value, unknown+private+perTask) }

func inside(folder, name string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// Folder returns a Tie's path up to the first element that is not known.
func Folder(name string) string {
	known, _, cut := strings.Cut(name, unknown)
	if cut {
		return path.Dir(known + "x")
	}
	return name
}

// lastKnown returns the last element of which anything is known.
func lastKnown(name string) string {
	for strings.HasSuffix(name, "/"+unknown) {
		name = path.Dir(name)
	}
	return path.Base(name)
}

// alike reports whether two patterns can stand for one name, and agree in more than what is not known.
func alike(a, b string) bool {
	startA, endA, exactA := ends(a)
	startB, endB, exactB := ends(b)
	switch {
	case exactA && exactB:
		return a == b
	case exactA:
		return strings.HasPrefix(a, startB) && strings.HasSuffix(a, endB) && startB+endB != ""
	case exactB:
		return alike(b, a)
	}
	starts := strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)
	finishes := strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA)
	return starts && finishes && (startA != "" && startB != "" || endA != "" && endB != "")
}

func ends(name string) (start, end string, exact bool) {
	start, _, cut := strings.Cut(name, unknown)
	return start, name[strings.LastIndex(name, unknown)+1:], !cut
}
