package race

// Losses are the siblings that were given resources, and did not run the script. It is a stored format.
type Losses struct {
	Starts int `json:"starts"`
	// Timed counts those whose start and end the scheduler told, and Seconds is their time between the two.
	Timed   int   `json:"timed"`
	Seconds int64 `json:"seconds"`
}

// Add returns the sum.
func (l Losses) Add(other Losses) Losses {
	return Losses{l.Starts + other.Starts, l.Timed + other.Timed, l.Seconds + other.Seconds}
}

// Losses returns those of a target so far.
func (s State) Losses(target int) Losses {
	losses := s.Targets[target].Lost
	for _, a := range s.Attempts {
		if a.Target == target {
			losses = losses.Add(a.losses())
		}
	}
	return losses
}

func (a Attempt) losses() (losses Losses) {
	for _, status := range a.Jobs {
		ran := (a.began() || a.isRetried()) && status.ID == a.Signals.Granted()
		lost := (a.sealed() || a.began()) && !ran
		if !lost || !status.Started && status.ID != a.Signals.Ready {
			continue
		}
		losses.Starts++
		if status.StartTime != 0 && status.EndTime >= status.StartTime {
			losses.Timed, losses.Seconds = losses.Timed+1, losses.Seconds+status.EndTime-status.StartTime
		}
	}
	return losses
}
