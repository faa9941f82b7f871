package agent

import (
	"context"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/stage/placement"
)

// tidy clears the state folder of what has outlived its use, for as long as the agent runs.
func (a *agent) tidy(ctx context.Context) {
	for {
		a.stager.Tidy()
		a.store.Tidy(time.Now())
		if !pause.For(ctx, time.Hour) {
			return
		}
		a.store.Reserve()
	}
}

// tidySpool does the same on a cluster that is in use anyway, so that no connection is made for it.
func (a *agent) tidySpool(cluster *stage.Cluster, config federation.Cluster, place placement.Placement) {
	go func() {
		if err := cluster.Tidy(a.ctx, config, place, a.store.ActiveTokens); err != nil && a.ctx.Err() == nil {
			a.log.Warn("cannot tidy the spool", "spool", place.Spool, "error", err)
		}
	}()
}
