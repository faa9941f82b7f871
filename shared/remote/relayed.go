package remote

import (
	"context"
	"io"
)

// A Relay has another process make one call, in that process's own Pool. A command for it must have a Stdout.
type Relay interface {
	Runner
	// Open is an Opener.
	Open(ctx context.Context, script string) (io.ReadWriteCloser, error)
}

// Relayed is what a Transport adds if another process may hold the sessions to its machine.
type Relayed interface {
	// Relay returns nil if none does at present.
	Relay() Relay
}

// relay also gives up the pool's own shells, which may be taking the only session that the relay could have.
func (p *Pool) relay() Relay {
	relayed, may := p.transport.(Relayed)
	if !may {
		return nil
	}
	relay := relayed.Relay()
	if relay != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, w := range p.idle {
			w.close()
		}
		p.open, p.idle = p.open-len(p.idle), nil
	}
	return relay
}
