package site

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"jobrace/shared/remote"
	"jobrace/wrapper/internal/store"
)

// An accessNoter records when a cluster comes to need a login, and when it ceases to, so that a shim can tell
// without connecting. It marks every other failure to connect with remote.ErrUnreachable.
type accessNoter struct {
	remote.Runner
	store   store.Store
	cluster string

	mu           sync.Mutex
	known, needs bool
}

func (n *accessNoter) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	result, err := n.Runner.Run(ctx, command)
	needs := errors.Is(err, remote.ErrNeedsLogin)
	if errors.Is(err, remote.ErrNotRun) && !needs && !errors.Is(err, remote.ErrUnreachable) {
		err = fmt.Errorf("%w: %w", remote.ErrUnreachable, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil && !needs || n.known && n.needs == needs {
		return result, err
	}
	n.known, n.needs = true, needs
	if needs {
		_ = n.store.NoteLogin(n.cluster, "")
	} else {
		n.store.NoteAccess(n.cluster)
	}
	return result, err
}
