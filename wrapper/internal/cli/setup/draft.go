package setup

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/stage/modules"
)

// schemaFile lies beside the federation file, for editors.
const schemaFile = "federation.schema.json"

// Home returns the finding that will own the ids of sbatch's jobs: this machine's, or else the first that can.
func Home(all []Finding) Finding {
	for _, fits := range []func(federation.Cluster) bool{
		func(c federation.Cluster) bool { return c.Scheduler == job.Slurm },
		func(c federation.Cluster) bool { return !c.Disabled && !scheduler.Named(c.Scheduler).IsPeerOnly },
	} {
		if i := slices.IndexFunc(all, func(f Finding) bool { return fits(f.Cluster) }); i >= 0 {
			return all[i]
		}
	}
	return all[0]
}

// Draft returns a commented federation file. This machine's findings, if any, must come first.
// scratch is its $SCRATCH.
func Draft(all []Finding, scratch string) string {
	var d draft
	home := Home(all)
	d.line(0, "# yaml-language-server: $schema=%s", schemaFile)
	d.comment(0, "Written by `jobrace init`, and yours to edit. Check it with `jobrace doctor`.")
	d.comment(0, "The folder that you submit from is copied to every cluster here.")
	if home.Cluster.SSH != "" {
		d.line(0, "")
		d.comment(0, "The cluster whose job ids you get on a machine that belongs to none of these.")
		d.line(0, "home: %s", word(home.Cluster.Name))
	}
	d.line(0, "")
	d.comment(0, "The others are entered only if home has not started the job by then.")
	d.line(0, "# head_start: %s", federation.DefaultHeadStart)
	d.line(0, "\nclusters:")
	for i, f := range all {
		if i > 0 {
			d.line(0, "")
		}
		for _, fact := range f.Facts() {
			d.comment(1, fact)
		}
		d.line(1, "%s:", word(f.Cluster.Name))
		d.line(2, "scheduler: %s", f.Cluster.Scheduler)
		if f.Cluster.SSH != "" {
			d.line(2, "ssh: %s", word(f.Cluster.SSH))
		}
		if !scheduler.Named(f.Cluster.Scheduler).IsBatchSystem {
			d.comment(2, "Jobs run on the machine itself, this many at a time. That must not be a login node.")
			d.line(2, "slots: 1")
			d.line(2, "disabled: %t", f.Cluster.Disabled)
		}
		d.scratch(home, f, scratch)
		if f.Cluster.Name != home.Cluster.Name {
			d.accounts(f)
			d.mappings(home, f)
			if f.Cluster.SSH != "" && f.Version != "" {
				d.modules(home, f)
			}
		}
		d.limits(f)
	}
	return d.String()
}

type draft struct{ strings.Builder }

func (d *draft) line(depth int, format string, args ...any) {
	fmt.Fprintf(d, strings.Repeat("  ", depth)+format+"\n", args...)
}

// comment keeps what a cluster said from ending the comment.
func (d *draft) comment(depth int, text string) {
	d.line(depth, "# %s", strings.Join(strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }), " "))
}

var (
	plainWord   = regexp.MustCompile(`^(--)?[A-Za-z/$][A-Za-z0-9_./=@$-]*$`)
	specialWord = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// word returns text as a YAML string that may also stand in a list.
func word(text string) string {
	if plainWord.MatchString(text) && !specialWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// accounts names one only where the user has a choice, or no default. A job's own account never leaves home.
func (d *draft) accounts(f Finding) {
	if len(f.Accounts) == 0 || len(f.Accounts) == 1 && f.DefaultAccount == f.Accounts[0] {
		return
	}
	chosen := f.Accounts[max(slices.Index(f.Accounts, f.DefaultAccount), 0)]
	d.comment(2, "The account that pays for jobs here.")
	d.line(2, "options: [%s]", word("--account="+chosen))
	if len(f.Accounts) > 1 {
		variants := make([]string, len(f.Accounts))
		for i, account := range f.Accounts {
			variants[i] = "[" + word("--account="+account) + "]"
		}
		d.comment(2, "To queue under each account at once:")
		d.comment(2, "variants: ["+strings.Join(variants, ", ")+"]")
	}
}

func (d *draft) mappings(home, f Finding) {
	switch {
	case !scheduler.Named(f.Cluster.Scheduler).HasPartitions:
	case home.HidesNodes || f.HidesNodes:
		// Without their GPUs, the nearest partition would be a guess.
		d.comment(2, "A site hides its nodes, so nothing was matched. Where "+
			home.Cluster.Name+"'s names differ from those here:")
		d.comment(2, "partitions: {NAME: NAME_HERE}")
		d.comment(2, "gpus: {TYPE: TYPE_HERE}")
	default:
		mapped, lacking := mapPartitions(home.Partitions, f.Partitions)
		d.table("partitions", home.Cluster.Name+"'s partitions, and the nearest here.", mapped, lacking)
		mapped, lacking = mapGPUs(home.Partitions, f.Partitions)
		d.table("gpus", home.Cluster.Name+"'s GPU types, and their names here.", mapped, lacking)
	}
}

// scratch maps the folder that scripts written for home name, and the one of a machine that has no cluster.
func (d *draft) scratch(home, f Finding, own string) {
	var mapped []mapping
	if home.Cluster.SSH != "" && path.IsAbs(own) {
		mapped = append(mapped, mapping{own, "$SCRATCH"})
	}
	if home.Scratch != "" && f.Cluster.Name != home.Cluster.Name {
		mapped = append(mapped, mapping{home.Scratch, "$SCRATCH"})
	}
	if f.Scratch != "" && f.Cluster.SSH != "" {
		d.table("paths", "Your scratch folder, and the one here.", slices.Compact(mapped), nil)
	}
}

// modules leaves it to the user to accept another version.
func (d *draft) modules(home, f Finding) {
	var mapped, near []mapping
	var lacking []string
	for _, module := range home.Loaded {
		switch nearest, isSame := modules.Nearest(module, f.Available); {
		case slices.Contains(f.Available, module):
		case isSame:
			mapped = append(mapped, mapping{module, nearest})
		case nearest != "":
			near = append(near, mapping{module, nearest})
		default:
			lacking = append(lacking, module)
		}
	}
	if len(mapped)+len(near) > 0 {
		d.comment(2, "The modules that you have loaded, and their names here.")
		d.line(2, "modules:")
	}
	for _, m := range mapped {
		d.line(3, "%s: %s", word(m.from), word(m.to))
	}
	if len(near) > 0 {
		d.comment(3, "These are other versions. Jobs that load one stay out, unless you remove its #.")
	}
	for _, m := range near {
		d.comment(3, word(m.from)+": "+word(m.to))
	}
	d.table("modules", "", nil, lacking)
}

func (d *draft) table(key, meaning string, mapped []mapping, lacking []string) {
	if len(mapped) > 0 {
		d.comment(2, meaning)
		d.line(2, "%s:", key)
	}
	for _, m := range mapped {
		d.line(3, "%s: %s", word(m.from), word(m.to))
	}
	if len(lacking) > 0 {
		const unmatched = "Nothing here matches %s. Jobs that ask for that stay out, unless `%s` maps it."
		d.comment(2, fmt.Sprintf(unmatched, strings.Join(lacking, ", "), key))
	}
}

func (d *draft) limits(f Finding) {
	if room := cmp.Or(f.MaxSubmitted/2, f.MaxSubmitted); room > 0 && room < federation.DefaultMaxQueued {
		d.comment(2, "Half of the site's limit, which leaves room for your other jobs.")
		d.line(2, "max_queued: %d", room)
	}
	if f.Scratch != "" && f.Cluster.SSH != "" {
		d.comment(2, "If compute nodes cannot write to your home folder here:")
		d.comment(2, "spool: $SCRATCH/.jobrace")
	}
}
