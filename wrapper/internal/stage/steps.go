package stage

import (
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/engine"
	"jobrace/wrapper/internal/stage/placement"
)

// asStep gives a workflow's step the script that its engine's profile has for a peer, and the setup which that needs.
func (e Entry) asStep(j job.Job, place placement.Placement) (_ job.Job, setup string) {
	script := engine.Recognise(e.job).OnPeer
	if script == "" || e.asHome {
		return j, ""
	}
	j.Script = []byte(script)
	var linked []string
	for _, folder := range place.Folders {
		if (folder.Borrowed || folder.Send) && !folder.Shared && !placement.IsInTree(folder.There) &&
			exists(folder.Home) && !slices.Contains(linked, folder.There) {
			linked = append(linked, folder.There)
		}
	}
	if linked != nil && strings.Contains(script, engine.LinkedVariable) {
		setup = "\nexport " + shell.Quote(engine.LinkedVariable+"="+strings.Join(linked, ","))
	}
	return j, setup
}
