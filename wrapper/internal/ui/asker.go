package ui

import (
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// An Asker has the agent query a cluster once for the siblings that are queued there while somebody is watching.
// Why they wait, and until when, would otherwise show only with the next poll.
type Asker struct {
	Store store.Store
	seen  map[[2]string]bool
}

// Notice takes the races as they are now. Siblings that were queued before the first call are left to the poll.
func (a *Asker) Notice(races []race.Summary) {
	first, clusters := a.seen == nil, map[string]bool{}
	if first {
		a.seen = map[[2]string]bool{}
	}
	for _, summary := range races {
		for _, s := range summary.Siblings {
			if key := [2]string{s.Cluster, s.JobID}; s.State == string(job.Pending) && s.JobID != "" && !a.seen[key] {
				a.seen[key], clusters[s.Cluster] = true, true
			}
		}
	}
	for cluster := range clusters {
		if !first {
			_ = a.Store.AskToLook(cluster)
		}
	}
}
