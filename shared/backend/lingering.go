package backend

import (
	"context"
	"errors"
	"time"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Lingering is what a Home adds if its Finish cannot give a placeholder the true outcome, so that a job that is
// submitted afterwards would take a success for a failure. Its Repark and Finish then take a set of an array's tasks
// too, written as ID_[1-3,7]. Every call is safe to repeat.
type Lingering interface {
	// Linger is Finish for a success, or for an array with tasks that linger, but leaves what is parked in the queue.
	// The job ended the given time ago. It returns how much longer the placeholder should stay, and 0 if it should go.
	Linger(
		ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome, since time.Duration,
	) (time.Duration, error)
	// Account writes the outcome of a job or of some tasks into the cluster's accounts, if it keeps any.
	Account(ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome) error
}

// Linger implements Lingering. With a backend that does not, nothing lingers.
func (c *Client) Linger(
	ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome, since time.Duration,
) (time.Duration, error) {
	to := c.lineTo(cluster)
	request := &pb.LingerRequest{Finish: to.forOutcome(handle, outcome), SinceMs: since.Milliseconds()}
	reply, err := pb.NewLingeringClient(to).Linger(ctx, request)
	return time.Duration(reply.GetLeftMs()) * time.Millisecond, unlessUnsupported(err)
}

// Account implements Lingering. With a backend that does not, it does nothing.
func (c *Client) Account(ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome) error {
	to := c.lineTo(cluster)
	_, err := pb.NewLingeringClient(to).Account(ctx, to.forOutcome(handle, outcome))
	return unlessUnsupported(err)
}

func unlessUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (s *server) Linger(ctx context.Context, r *pb.LingerRequest) (*pb.LingerResponse, error) {
	finish, since := r.GetFinish(), time.Duration(r.GetSinceMs())*time.Millisecond
	cluster, handle := s.cluster(finish.GetCluster()), handleFromWire(finish.GetJob())
	left, err := s.peer.(Lingering).Linger(ctx, cluster, handle, outcomeFromWire(finish), since)
	return &pb.LingerResponse{LeftMs: left.Milliseconds()}, err
}

func (s *server) Account(ctx context.Context, r *pb.FinishRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetJob())
	return &pb.Done{}, s.peer.(Lingering).Account(ctx, cluster, handle, outcomeFromWire(r))
}
