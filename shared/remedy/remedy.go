// Package remedy keeps what the user can do about a failure apart from its cause.
package remedy

import "errors"

// An Error is a failure and the next step. Its text gives both.
type Error struct {
	Cause  error
	Remedy string
}

func (e Error) Error() string { return e.Cause.Error() + "; " + e.Remedy }

func (e Error) Unwrap() error { return e.Cause }

// Of returns the remedy that err carries, or nothing.
func Of(err error) string {
	carrier, _ := errors.AsType[Error](err)
	return carrier.Remedy
}
