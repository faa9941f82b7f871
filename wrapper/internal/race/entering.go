package race

// MayBeEntering reports whether the job's files may be on their way to a cluster, which no attempt shows yet.
// The state may be older than the agent's, so the head start and a pause before another try count too.
func (s State) MayBeEntering(cluster string) bool {
	if s.Array != nil || s.Outcome != nil || s.Winner() != nil || s.Home.Status.Started {
		return false
	}
	for i, target := range s.Targets {
		if target.Cluster != cluster || target.Out != "" || target.Full {
			continue
		}
		switch s.targetSibling(i).State {
		case Submitting, Waiting:
			return true
		case Skipped:
			if target.Note != "" {
				return true
			}
		}
	}
	return false
}
