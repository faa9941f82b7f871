package backend

import (
	"context"
	"errors"
	"fmt"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Measuring is what a Peer adds so that home can show what its jobs have used. Its calls change nothing.
type Measuring interface {
	// Measure returns, from one query at most, the figures of each of these jobs in the same order. They have ended,
	// and their attempts' folders may have been removed.
	Measure(ctx context.Context, cluster Cluster, jobs []job.Handle) ([]job.Figures, error)
	// Sample describes all steps of a running job. The options are those of sstat that choose fields and units.
	// It is called only for a user's own command, and is refused by a scheduler that has no steps.
	Sample(ctx context.Context, cluster Cluster, handle job.Handle, options []string) (job.Sample, error)
}

// Measure implements Measuring. With a backend that does not, nothing is known.
func (c *Client) Measure(ctx context.Context, cluster Cluster, jobs []job.Handle) ([]job.Figures, error) {
	to := c.lineTo(cluster)
	request := &pb.JobsRequest{Cluster: to.cluster, Jobs: convert(jobs, handleToWire)}
	reply, err := pb.NewMeasuringClient(to).Measure(ctx, request)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return make([]job.Figures, len(jobs)), nil
	case err == nil && len(reply.GetJobs()) != len(jobs):
		return nil, fmt.Errorf("the backend returned figures of %d jobs for %d", len(reply.GetJobs()), len(jobs))
	}
	return convert(reply.GetJobs(), figuresFromWire), err
}

// ErrNoSteps is how Sample is refused by a scheduler that has no steps.
var ErrNoSteps = Refused(errors.New("only a Slurm cluster has figures of running steps"))

// Sample implements Measuring.
func (c *Client) Sample(ctx context.Context, cluster Cluster, handle job.Handle, options []string) (job.Sample, error) {
	to := c.lineTo(cluster)
	request := &pb.SampleRequest{Cluster: to.cluster, Job: handleToWire(handle), Options: texts(options)}
	reply, err := pb.NewMeasuringClient(to).Sample(ctx, request)
	if errors.Is(err, errors.ErrUnsupported) {
		err = ErrNoSteps
	}
	return job.Sample{Heading: reply.GetHeading(), Table: reply.GetTable()}, err
}

func (s *server) Measure(ctx context.Context, r *pb.JobsRequest) (*pb.MeasureResponse, error) {
	figures, err := s.peer.(Measuring).Measure(ctx, s.cluster(r.GetCluster()), convert(r.GetJobs(), handleFromWire))
	return &pb.MeasureResponse{Jobs: convert(figures, figuresToWire)}, err
}

func (s *server) Sample(ctx context.Context, r *pb.SampleRequest) (*pb.SampleResponse, error) {
	sample, err := s.peer.(Measuring).Sample(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob()), r.GetOptions())
	return &pb.SampleResponse{Heading: text(sample.Heading), Table: text(sample.Table)}, err
}
