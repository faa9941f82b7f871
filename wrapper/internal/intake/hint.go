package intake

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// Why a target is out, and hints for a job that has no race.
const (
	disabledInFile = "disabled in the federation file"
	notChosen      = "not among the chosen clusters"

	noFileHint     = "there is no federation file; run `jobrace init`"
	noClustersHint = "the federation file lists no clusters; run `jobrace init --force`"
)

// RaceHint says what the user can do about a job that no peer will get. It says nothing if one may get it, if the
// user chose so, or if the job is of a kind that cannot race.
func RaceHint(st store.Store, record store.Record) string {
	switch {
	case strings.HasPrefix(record.StaysHome, "--") && !strings.HasSuffix(record.StaysHome, " was given"):
		return record.StaysHome
	case record.StaysHome != "":
		return ""
	case len(record.Targets) == 0:
		return record.Federation.Path + " lists no other cluster"
	}
	disabled, hint := st.Disabled(time.Now()), ""
	for _, target := range record.Targets {
		var why string
		switch {
		case target.Out == disabledInFile:
			why = fmt.Sprintf("%s is disabled in %s", target.Cluster, record.Federation.Path)
		case target.Out != "":
		case disabled[target.Cluster] != "":
			why = target.Cluster + " is " + disabled[target.Cluster]
		case st.NeedsLogin(target.Cluster):
			why = target.Cluster + " needs login; run `jobrace login`, and it joins in"
		default:
			return ""
		}
		if why != "" && (hint == "" || target.Out == "") {
			hint = why
		}
	}
	// The user has named home alone.
	if !slices.ContainsFunc(record.Targets, func(target race.Target) bool { return target.Out == "" }) &&
		slices.ContainsFunc(record.Targets, func(target race.Target) bool { return target.Out == notChosen }) {
		return ""
	}
	return hint
}
