package agent

import (
	"context"
	"time"

	"jobrace/shared/pause"
	"jobrace/wrapper/internal/race"
)

const (
	// figuresPatience is how long a result waits for its figures, and figuresLimit how long they are asked for.
	figuresPatience = 8 * time.Second
	figuresLimit    = 5 * time.Minute
)

// measure begins to store what the winner has used, and returns a function that waits a little for that.
// Accounts that lag or are down must not hold up a result, so it goes on by itself for as long as the agent does.
func (op *operation) measure(ctx context.Context) (wait func()) {
	in, _ := op.state.PeerJob()
	if op.Target == race.AtHome || in.Handle.ID == "" || !op.runner.measuring.CompareAndSwap(false, true) {
		return func() {}
	}
	began := time.Now()
	soon, done := context.WithTimeout(ctx, figuresPatience)
	go func() {
		defer done()
		defer op.runner.contain()
		ctx, stop := context.WithTimeout(op.runner.agent.ctx, figuresLimit)
		defer stop()
		for pauses := (pause.Backoff{First: time.Second, Longest: figuresLimit}); ; {
			figures, err := op.site.Measure(ctx, in.Handle)
			if figures.Known {
				err = op.runner.files.SaveFigures(in.ID, figures)
			}
			if err == nil && !figures.Late {
				op.runner.log.Info("measured", "cluster", op.site.Name, "took", time.Since(began))
				return
			}
			if err != nil {
				op.runner.log.Warn("cannot read its figures", "cluster", op.site.Name, "error", err)
				done()
			}
			if !pauses.Wait(ctx) {
				return
			}
		}
	}()
	return func() { <-soon.Done() }
}
