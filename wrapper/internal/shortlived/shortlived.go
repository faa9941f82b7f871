// Package shortlived fits the Go runtime to a process that lives for milliseconds. It imports only the runtime,
// so that it is initialised before the packages that gain by it.
package shortlived

import "runtime"

func init() {
	// Each processor that a goroutine visits has memory of its own to be faulted in.
	runtime.GOMAXPROCS(1)
	// The stack would otherwise grow step by step, deep inside other initialisers, and the tables of all their frames be read.
	reserve(false)
}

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
