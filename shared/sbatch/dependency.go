package sbatch

import (
	"strconv"
	"strings"
	"time"

	"jobrace/shared/split"
)

// A Dependency is a value of --dependency, with one job in each term.
type Dependency struct {
	Terms []Term
	// Any says that one term is enough.
	Any bool
}

// A Term is one condition, such as afterok:12 or after:12+5.
type Term struct {
	Kind, Job string
	// Delay is the minutes after the plus sign.
	Delay string
	// Failed says that the term can no longer be met. Slurm shows that, and takes it too.
	Failed bool
}

// neverDelay marks the term afterok:ID+404, which the first release left in queued jobs in place of an afternotok on
// a job that succeeded. It must never be met.
const neverDelay = "404"

// ParseDependency reads the forms that sbatch takes and that squeue shows.
func ParseDependency(text string) Dependency {
	d := Dependency{Any: strings.Contains(text, "?")}
	for _, item := range split.At(text, ",?") {
		item, state, _ := strings.Cut(item, "(")
		kind, jobs, _ := strings.Cut(item, ":")
		if kind != "" && strings.Trim(kind, "0123456789_") == "" {
			kind, jobs = "afterany", item
		}
		for target := range strings.SplitSeq(jobs, ":") {
			id, delay, _ := strings.Cut(target, "+")
			d.Terms = append(d.Terms, Term{
				Kind:   strings.ToLower(kind),
				Job:    strings.TrimSuffix(id, "_*"),
				Delay:  delay,
				Failed: state == "failed)",
			})
		}
	}
	return d
}

// String returns the form that sbatch and scontrol take.
func (d Dependency) String() string {
	items := make([]string, len(d.Terms))
	for i, term := range d.Terms {
		items[i] = term.Kind
		if term.Job != "" {
			items[i] += ":" + term.Job
		}
		if term.Delay != "" {
			items[i] += "+" + term.Delay
		}
		if term.Failed {
			items[i] += "(failed)"
		}
	}
	if d.Any {
		return strings.Join(items, "?")
	}
	return strings.Join(items, ",")
}

// AfterStart returns the dependency less the terms that job id has met by running that long.
func (d Dependency) AfterStart(id string, running time.Duration) (rewritten Dependency, changed bool) {
	return d.rewrite(func(term Term) (Term, bool) {
		minutes, _ := strconv.Atoi(term.Delay)
		return term, term.Job == id && term.Kind == "after" && running.Minutes() >= float64(minutes)
	})
}

// AfterSuccess returns the dependency that, with job id cancelled, acts as d would with it completed.
// Applying it twice changes nothing more.
func (d Dependency) AfterSuccess(id string) (rewritten Dependency, changed bool) {
	return d.rewrite(func(term Term) (Term, bool) {
		if term.Job == id && term.Kind == "afternotok" {
			term.Failed = true
		}
		return term, term.Job == id && (term.Kind == "afterok" && term.Delay != neverDelay || term.Kind == "aftercorr")
	})
}

// AfterEnd is AfterSuccess for a job whose placeholder may stay queued.
func (d Dependency) AfterEnd(id string) (rewritten Dependency, changed bool) {
	d, succeeded := d.AfterSuccess(id)
	d, ended := d.rewrite(func(term Term) (Term, bool) { return term, term.Job == id && term.isMetByAnyEnd() })
	return d, succeeded || ended
}

// AfterFailure returns the dependency that, with job id still queued, acts as d would with it failed.
func (d Dependency) AfterFailure(id string) (rewritten Dependency, changed bool) {
	return d.rewrite(func(term Term) (Term, bool) {
		if term.Job == id && term.Kind == "afterok" {
			term.Failed = true
		}
		return term, term.Job == id && (term.Kind == "afternotok" || term.isMetByAnyEnd())
	})
}

func (t Term) isMetByAnyEnd() bool {
	return t.Kind == "afterany" || t.Kind == "afterburstbuffer" || t.Kind == "after" && t.Delay == ""
}

// AfterNamesakes returns the dependency of a job that has no other of its name left to wait for.
func (d Dependency) AfterNamesakes() (rewritten Dependency, changed bool) {
	return d.rewrite(func(term Term) (Term, bool) { return term, term.Kind == "singleton" })
}

// AfterCorresponding returns the dependency of a task whose counterpart in array id has succeeded.
func (d Dependency) AfterCorresponding(id string) (rewritten Dependency, changed bool) {
	return d.rewrite(func(term Term) (Term, bool) { return term, term.Job == id && term.Kind == "aftercorr" })
}

// rewrite replaces each term by what judge returns, and drops those that it says are met.
func (d Dependency) rewrite(judge func(Term) (replacement Term, met bool)) (rewritten Dependency, changed bool) {
	rewritten.Any = d.Any
	hopeless := false
	for _, term := range d.Terms {
		replacement, met := judge(term)
		changed = changed || met || replacement != term
		switch {
		case met && d.Any:
			return Dependency{}, true
		case met:
		case term.Failed:
			// Slurm may have forgotten its job, and would then refuse the whole value.
			hopeless = !d.Any
		default:
			rewritten.Terms = append(rewritten.Terms, replacement)
		}
	}
	if !changed || hopeless {
		return d, false
	}
	return rewritten, true
}
