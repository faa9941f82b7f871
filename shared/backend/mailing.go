package backend

import (
	"context"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Mailing is what a Home adds if its scheduler's mail about an array would count placeholders as cancelled tasks.
// Its calls are safe to repeat, and do nothing for a job that asks for no mail. They read a submission's Job and
// Options, which are home's own.
type Mailing interface {
	// Mute stops the mail that would be wrong now that this task has run elsewhere. Its placeholder is still queued.
	Mute(ctx context.Context, cluster Cluster, task Submission) error
	// Mail has the true end of such an array reported in place of that. The outcome's Reason counts its tasks.
	Mail(ctx context.Context, cluster Cluster, array Submission, outcome job.Outcome) error
}

// Mute implements Mailing. With a backend that does not, it does nothing.
func (c *Client) Mute(ctx context.Context, cluster Cluster, task Submission) error {
	to := c.lineTo(cluster)
	_, err := pb.NewMailingClient(to).Mute(ctx, to.forSubmission(task))
	return unlessUnsupported(err)
}

// Mail implements Mailing. With a backend that does not, it does nothing.
func (c *Client) Mail(ctx context.Context, cluster Cluster, array Submission, outcome job.Outcome) error {
	to := c.lineTo(cluster)
	request := &pb.MailRequest{Array: to.forSubmission(array), Outcome: outcomeToWire(outcome)}
	_, err := pb.NewMailingClient(to).Mail(ctx, request)
	return unlessUnsupported(err)
}

func (s *server) Mute(ctx context.Context, r *pb.SubmitRequest) (*pb.Done, error) {
	return &pb.Done{}, s.peer.(Mailing).Mute(ctx, s.cluster(r.GetCluster()), submissionFromWire(r))
}

func (s *server) Mail(ctx context.Context, r *pb.MailRequest) (*pb.Done, error) {
	cluster, array := s.cluster(r.GetArray().GetCluster()), submissionFromWire(r.GetArray())
	return &pb.Done{}, s.peer.(Mailing).Mail(ctx, cluster, array, outcomeFromWire(r.GetOutcome()))
}
