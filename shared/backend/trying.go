package backend

import (
	"context"

	pb "jobrace/shared/backend/backendpb"
)

// Trying is what a backend adds for jobrace explain. No race needs it.
type Trying interface {
	// Try asks the scheduler whether it would take what Submit would give it, and is refused if not.
	// It queues nothing, and neither the job's files nor the attempt's folder need be there.
	Try(ctx context.Context, cluster Cluster, submission Submission) error
}

func (s *server) Try(ctx context.Context, r *pb.SubmitRequest) (*pb.Done, error) {
	return &pb.Done{}, s.peer.(Trying).Try(ctx, s.cluster(r.GetCluster()), submissionFromWire(r))
}

// Try implements Trying. It fails with errors.ErrUnsupported if the backend does not.
func (c *Client) Try(ctx context.Context, cluster Cluster, submission Submission) error {
	to := c.lineTo(cluster)
	_, err := pb.NewTryingClient(to).Try(ctx, to.forSubmission(submission))
	return err
}
