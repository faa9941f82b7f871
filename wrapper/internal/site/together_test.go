package site

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// A slowCluster answers each command after a second, and fails the first few.
type slowCluster struct {
	commands atomic.Int32
	failures int32
}

func (c *slowCluster) Run(context.Context, remote.Command) (remote.Result, error) {
	number := c.commands.Add(1)
	time.Sleep(time.Second)
	if number <= c.failures {
		return remote.Result{}, errors.New("cut off")
	}
	return remote.Result{Stdout: []byte("/u/ada")}, nil
}

func TestCallersShareAFactsAnswerButNotItsFailure(t *testing.T) {
	for failures, commands := range []int32{1, 20} {
		synctest.Test(t, func(t *testing.T) {
			cluster := &slowCluster{failures: int32(failures)}
			s := &Site{Runner: cluster}
			var callers sync.WaitGroup
			var answered atomic.Int32
			for range 20 {
				callers.Go(func() {
					if home, _ := s.Fact(t.Context(), "home", "echo ~"); home == "/u/ada" {
						answered.Add(1)
					}
				})
			}
			callers.Wait()
			if answered.Load() != 20-cluster.failures || cluster.commands.Load() != commands {
				t.Errorf("%d commands gave %d answers", cluster.commands.Load(), answered.Load())
			}
		})
	}
}

func TestAPeerTakesItsOwnTasksFromTheBackAndThenOthersFromTheFront(t *testing.T) {
	var batch []*queuing
	for index, isSpare := range []bool{true, false, true, false, true, false} {
		q := &queuing{isSpare: isSpare}
		q.submission.Job.Task = &job.Task{Index: index}
		batch = append(batch, q)
	}
	slices.SortFunc(batch, inTurn)
	var order []int
	for _, q := range batch {
		order = append(order, q.submission.Job.Task.Index)
	}
	if !slices.Equal(order, []int{5, 3, 1, 0, 2, 4}) {
		t.Errorf("the order is %v", order)
	}
}
