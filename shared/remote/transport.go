// Package remote runs bash scripts on a cluster's login node, or on this machine.
package remote

import (
	"context"
	"errors"
	"io"
)

// ErrNeedsLogin marks a failure that only the user can mend, by authenticating. No Transport prompts.
var ErrNeedsLogin = errors.New("needs login")

// A Transport starts processes on one machine. It is safe for concurrent use.
type Transport interface {
	// Start hands command to the user's login shell there, connecting or reconnecting as needed.
	// ctx bounds only the start: the process lives until it exits or is closed.
	Start(ctx context.Context, command string) (Process, error)
	// Close ends every connection and process that the transport made.
	Close() error
}

// A Process is a started command. Its caller must keep reading both outputs.
// When the link dies, reads and writes fail within a bounded time.
type Process interface {
	Stdin() io.Writer
	Stdout() io.Reader
	Stderr() io.Reader
	// Close ends the process's input, releases it, and unblocks reads and writes.
	// It does not wait for the network and may be called more than once.
	Close() error
}
