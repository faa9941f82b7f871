package race

import "time"

// ClusterDisabled says that the user has taken a cluster out for now. Its waiting siblings are withdrawn. One that
// holds the claim is left to begin.
type ClusterDisabled struct{ Cluster, Reason string }

func (e ClusterDisabled) apply(s *State, now time.Time) {
	for i := range s.Attempts {
		if a := &s.Attempts[i]; s.Targets[a.Target].Cluster == e.Cluster && a != s.holder() {
			s.giveUp(a, quoted.about(e.Reason), false, now)
		}
	}
}

// ClusterEnabled says that a cluster is worth another try at once.
type ClusterEnabled struct{ Cluster string }

func (e ClusterEnabled) apply(s *State, _ time.Time) {
	for i := range s.Targets {
		if target := &s.Targets[i]; target.Cluster == e.Cluster {
			target.Note, target.Setbacks, target.RetryAt = "", 0, time.Time{}
		}
	}
}
