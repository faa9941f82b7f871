package mirror

import (
	"context"
	"io"
	"sync/atomic"

	"jobrace/shared/remote"
)

// A link counts what passes to and from a pair's peer, and is cut once that exceeds its allowance.
type link struct {
	used, allowance atomic.Int64
	// commandCost is what a command's request and its answer each count for. between runs before each.
	commandCost int64
	between     func()
}

func (p *pair) newLink() *link {
	l, open := &link{between: func() {}}, p.peer.Open
	l.mend()
	p.peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
		if l.between(); l.pass(l.commandCost) != nil {
			return remote.Result{}, errCut
		}
		if command.Stdin != nil {
			command.Stdin = io.TeeReader(command.Stdin, l)
		}
		if command.Stdout != nil {
			command.Stdout = io.MultiWriter(l, command.Stdout)
		}
		result, err := p.pool.Run(ctx, command)
		if l.between(); l.pass(l.commandCost) != nil {
			return remote.Result{}, errCut
		}
		return result, err
	})
	p.peer.Open = func(ctx context.Context, script string) (io.ReadWriteCloser, error) {
		session, err := open(ctx, script)
		return struct {
			io.Reader
			io.Writer
			io.Closer
		}{io.TeeReader(session, l), io.MultiWriter(l, session), session}, err
	}
	return l
}

func (l *link) cutAfter(bytes int64) { l.used.Store(0); l.allowance.Store(bytes) }

func (l *link) mend() { l.cutAfter(1 << 60) }

func (l *link) isCut() bool { return l.used.Load() > l.allowance.Load() }

func (l *link) pass(bytes int64) error {
	if l.used.Add(bytes); l.isCut() {
		return errCut
	}
	return nil
}

func (l *link) Write(p []byte) (int, error) {
	if err := l.pass(int64(len(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
