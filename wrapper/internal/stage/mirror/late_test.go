package mirror

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"jobrace/shared/remote"
)

func TestOnlyAStrangersChangeAfterTheJobsEndIsRemarkedOn(t *testing.T) {
	for _, bySend := range []bool{true, false} {
		t.Run(fmt.Sprint("by a send ", bySend), func(t *testing.T) {
			p := newPair(t, files{"rows": "1\n"})
			p.send()
			p.running("echo 1 >>rows")
			addRow := func() {
				if !bySend {
					p.do(p.There, "echo 2 >>rows")
					return
				}
				p.do(p.Home, "echo 2 >>rows")
				p.send()
			}
			addRow()
			// The next row comes when the fetch has listed the folder.
			peer, isAdded := p.peer, false
			peer.Runner = runnerFunc(func(ctx context.Context, command remote.Command) (remote.Result, error) {
				result, err := p.peer.Runner.Run(ctx, command)
				if !isAdded && strings.Contains(command.Script, "-newerct") {
					isAdded = true
					addRow()
				}
				return result, err
			})
			run := Run{Label: "beta-1", Began: time.Now().Add(-time.Hour), Ended: time.Now().Add(-time.Minute)}
			remarks, err := p.set.Fetch(t.Context(), peer, p.Folder, run)
			said := strings.Join(remarks, "")
			if err != nil || strings.Contains(said, "after the job's end") == bySend {
				t.Errorf("the fetch says %q (%v)", said, err)
			}
			p.expect(p.There, files{"rows": "1\n2\n2\n"})
		})
	}
}
