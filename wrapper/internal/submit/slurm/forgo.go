package slurm

import (
	"errors"

	"jobrace/wrapper/internal/submit"
)

// ForgoRace turns an error of submit.Open into a bypass, for a user who has called the real sbatch. It reports false if
// that command could not carry out the call either.
func (f *Frontend) ForgoRace(cause error) bool {
	switch {
	case len(f.Line.Race) > 0 || errors.As(cause, &lostInputError{}):
		return false
	case errors.Is(cause, submit.ErrRemoteHome):
		f.Bypass = submit.Because(submit.NoHome,
			"this machine's cluster (%s) is not in %s", f.Cluster, f.Federation.Path)
	default:
		f.Bypass = submit.Because(submit.BrokenFile, "%v", cause)
	}
	f.Prepared = submit.Prepared{}
	return true
}
