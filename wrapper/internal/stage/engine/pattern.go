package engine

import (
	"regexp"
	"sync"
)

// A pattern returns a regular expression, which it compiles at the first call. Every shim links this package, and
// compiling all of them would double the time that one takes to start.
type pattern func() *regexp.Regexp

func lazily(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
