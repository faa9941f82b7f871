package agent

import (
	"time"

	"jobrace/wrapper/internal/race"
)

// noteAbsences tells the races of the clusters that have been disabled or enabled since the last scan.
// Fresh ones hear of all that are disabled.
func (a *agent) noteAbsences(fresh []*runner) {
	disabled := a.store.Disabled(time.Now())
	for cluster, reason := range disabled {
		for _, r := range fresh {
			r.post(race.ClusterDisabled{Cluster: cluster, Reason: reason})
		}
		if _, known := a.disabled[cluster]; !known {
			a.tellAll(race.ClusterDisabled{Cluster: cluster, Reason: reason})
		}
	}
	for cluster := range a.disabled {
		if _, still := disabled[cluster]; !still {
			a.tellAll(race.ClusterEnabled{Cluster: cluster})
		}
	}
	a.disabled = disabled
}

func (a *agent) tellAll(event race.Event) {
	for _, r := range a.runners {
		r.post(event)
	}
}
