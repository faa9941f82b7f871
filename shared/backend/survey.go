package backend

import (
	"context"
	"errors"
	"time"

	pb "jobrace/shared/backend/backendpb"
)

// Surveying is what a backend adds for jobrace init and jobrace doctor. No race needs it.
type Surveying interface {
	// Survey describes the cluster, and changes nothing. It is refused where the scheduler is not installed.
	Survey(ctx context.Context, cluster Cluster) (Survey, error)
}

// TryingParking is what a Home that is Surveying adds for jobrace doctor. On the wire the two are one service.
type TryingParking interface {
	// TryParking finds out whether the site lets Home.Park work.
	// It submits a held job with the options, and removes it.
	TryParking(ctx context.Context, cluster Cluster, options []string) error
}

// A Survey is what a scheduler says of itself and of the user. What it does not tell is left zero.
type Survey struct {
	// Version includes the scheduler's name.
	Version string
	// Name is the cluster's own. Identity is the same from all of its login nodes, and differs between clusters.
	Name, Identity string
	Partitions     []Partition
	Accounts       []string
	DefaultAccount string
	// MaxSubmitted is how many jobs the user may have in the queue.
	MaxSubmitted, MaxArraySize int
	// HidesNodes says that the site does not show its nodes, so the partitions' GPUs are not all known.
	HidesNodes bool
}

// A Partition is a queue that a job may name.
type Partition struct {
	Name    string
	Default bool
	// MaxTime is zero if there is no limit.
	MaxTime time.Duration
	HasGPUs bool
	// GPUTypes holds the names by which a job may ask for them.
	GPUTypes []string
}

func (s *server) Survey(ctx context.Context, r *pb.SurveyRequest) (*pb.SurveyResponse, error) {
	found, err := s.peer.(Surveying).Survey(ctx, s.cluster(r.GetCluster()))
	return surveyToWire(found), err
}

func (s *server) TryParking(ctx context.Context, r *pb.SurveyRequest) (*pb.Done, error) {
	home, tries := s.peer.(TryingParking)
	if !tries {
		return nil, errors.ErrUnsupported
	}
	return &pb.Done{}, home.TryParking(ctx, s.cluster(r.GetCluster()), r.GetOptions())
}

// Survey implements Surveying. It fails with errors.ErrUnsupported if the backend does not.
func (c *Client) Survey(ctx context.Context, cluster Cluster) (Survey, error) {
	to := c.lineTo(cluster)
	r, err := pb.NewSurveyingClient(to).Survey(ctx, &pb.SurveyRequest{Cluster: to.cluster})
	return surveyFromWire(r), err
}

// TryParking implements TryingParking. It fails with errors.ErrUnsupported if the backend does not.
func (c *Client) TryParking(ctx context.Context, cluster Cluster, options []string) error {
	to := c.lineTo(cluster)
	_, err := pb.NewSurveyingClient(to).TryParking(ctx, &pb.SurveyRequest{Cluster: to.cluster, Options: options})
	return err
}
