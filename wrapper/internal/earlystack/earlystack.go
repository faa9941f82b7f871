// Package earlystack enlarges the main goroutine's stack while it is nearly empty. The runtime otherwise does so step by
// step, deep inside other packages' initialisers, and reading the tables of all those frames costs a shim 0.2 ms.
// It imports nothing, so that it is initialised before them.
package earlystack

func init() { reserve(false) }

// reserve has a large frame, for which the stack must grow, and leaves its pages untouched.
//
//go:noinline
func reserve(touch bool) {
	if touch {
		var frame [12 << 10]byte
		keep(&frame[0])
	}
}

//go:noinline
func keep(*byte) {}
