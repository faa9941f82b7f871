package agent

import (
	"context"
	"slices"

	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/store"
)

// A transfer is a request that has been taken up. It is taken up anew if its race is.
type transfer struct {
	runner *runner
	stop   context.CancelFunc
}

// scanTransfers starts the pulls and pushes that commands have asked for, and stops those that they have withdrawn.
func (a *agent) scanTransfers() {
	requests := a.store.TransferRequests()
	for request, t := range a.transfers {
		if !slices.Contains(requests, request) || t.runner != a.runners[request.Race.Key] {
			t.stop()
			delete(a.transfers, request)
		}
	}
	for _, request := range requests {
		switch r := a.runners[request.Race.Key]; {
		case a.transfers[request].runner != nil:
		case r == nil:
			_ = request.Answer(store.Transferred{NotRunning: true})
		default:
			ctx, stop := context.WithCancel(r.ctx)
			a.transfers[request] = transfer{r, stop}
			go r.transfer(ctx, request)
		}
	}
}

func (r *runner) transfer(ctx context.Context, request store.TransferRequest) {
	defer r.contain()
	record := r.latest()
	site, run, runs := r.agent.stager.Running(record)
	answer := store.Transferred{NotRunning: !runs}
	asked, err := request.Read()
	switch {
	case err != nil || !runs:
	case asked.Push:
		err = site.Push(ctx, run, asked.Paths)
	default:
		wish := mirror.Wish{Depth: mirror.SoFar, Names: asked.Paths, Asked: asked.Asked}
		if asked.Follows {
			wish.Every, _ = record.Federation.PullPeriod()
		}
		var pulled mirror.Pulled
		pulled, err = site.Pull(ctx, run, wish)
		answer.Brought, answer.Left = pulled.Brought, pulled.Left
	}
	if err != nil {
		answer.Failure = err.Error()
	}
	// The next agent answers for one that is stopped, and the command sees by itself that a race has ended.
	if ctx.Err() != nil {
		return
	}
	if err := request.Answer(answer); err != nil {
		r.log.Warn("cannot answer a pull or a push", "error", err)
	}
}
