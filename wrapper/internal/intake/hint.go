package intake

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// Why a lane is out, and hints for a job that has no race.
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
	case len(record.Lanes) == 0:
		return record.Federation.Path + " lists no other cluster"
	}
	disabled, hint := st.Disabled(time.Now()), ""
	for _, lane := range record.Lanes {
		var why string
		switch {
		case lane.Out == disabledInFile:
			why = fmt.Sprintf("%s is disabled in %s", lane.Cluster, record.Federation.Path)
		case lane.Out != "":
		case disabled[lane.Cluster] != "":
			why = lane.Cluster + " is " + disabled[lane.Cluster]
		case st.NeedsLogin(lane.Cluster):
			why = lane.Cluster + " needs login; run `jobrace login`, and it joins in"
		default:
			return ""
		}
		if why != "" && (hint == "" || lane.Out == "") {
			hint = why
		}
	}
	// The user has named home alone.
	if !slices.ContainsFunc(record.Lanes, func(lane race.Lane) bool { return lane.Out == "" }) &&
		slices.ContainsFunc(record.Lanes, func(lane race.Lane) bool { return lane.Out == notChosen }) {
		return ""
	}
	return hint
}
