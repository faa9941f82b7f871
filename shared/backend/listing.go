package backend

import (
	"context"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Listing is what a backend adds for a home over SSH, so that the files of the jobs that a job submits there come back.
type Listing interface {
	// ListWorkingIn returns the id and SubmitTime of each job of the user's that has not ended, has no gate, and works
	// in or below one of the folders.
	ListWorkingIn(ctx context.Context, cluster Cluster, folders []string) ([]job.Status, error)
}

func (s *server) ListWorkingIn(ctx context.Context, r *pb.FindRequest) (*pb.StatusResponse, error) {
	found, err := s.peer.(Listing).ListWorkingIn(ctx, s.cluster(r.GetCluster()), r.GetFolders())
	return &pb.StatusResponse{Jobs: convert(found, statusToWire)}, err
}

// ListWorkingIn implements Listing. It fails with errors.ErrUnsupported if the backend does not.
func (c *Client) ListWorkingIn(ctx context.Context, cluster Cluster, folders []string) ([]job.Status, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewListingClient(to).ListWorkingIn(ctx, &pb.FindRequest{Cluster: to.cluster, Folders: folders})
	return convert(reply.GetJobs(), statusFromWire), err
}
