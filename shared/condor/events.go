package condor

import "fmt"

// EventStart returns how the first line begins of a job's event in a user log.
func EventStart(code int, id string) string {
	var cluster, proc int
	_, _ = fmt.Sscanf(id, "%d.%d", &cluster, &proc)
	return fmt.Sprintf("%03d (%03d.%03d.", code, cluster, proc)
}

// The codes of events in a user log.
const (
	Executing  = 1
	Terminated = 5
	Aborted    = 9
	Held       = 12
	Released   = 13
)
