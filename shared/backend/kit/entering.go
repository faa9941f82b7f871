package kit

import (
	"errors"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

// RefuseUnlessRunning returns what backend.Entering answers for a job in that state.
func RefuseUnlessRunning(state job.State) error {
	switch {
	case state == job.Running:
		return nil
	case state.Ended():
		return backend.Refused(errors.New("it has ended"))
	}
	return backend.Refused(errors.New("it is not running yet"))
}
