package backend

import (
	"context"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Entering is what a backend adds so that users can run commands inside its jobs. No race needs it.
type Entering interface {
	// Enter says how to get into a job. It is refused if the job is not running, or the cluster lets nobody in.
	// ErrLater says that the job is starting.
	Enter(ctx context.Context, cluster Cluster, handle job.Handle) (Entrance, error)
}

// An Entrance leads into one running job.
type Entrance struct {
	// Script is the body of a bash function for the login node. It has a shell run the command line in $1, in the job's
	// allocation and on the node of its script, and passes on the three streams and the exit status. If $2 is not
	// empty, the streams are a terminal, and the command needs one too. It may be run several times at once.
	Script string
	// Marks are variables that the job's script has, and no older process on that node. One is NAME=VALUE, or NAME for
	// the value that the command line sees, if it sees one.
	Marks []string
}

// OnTheSpot is the Script for a job that runs on the login node itself.
const OnTheSpot = `(eval "$1")`

// GateMarks returns the Marks of a job that runs under the gate's script.
func GateMarks(cluster Cluster, handle job.Handle) []string {
	return []string{"JOBRACE_SIBLING=" + handle.ID, "JOBRACE_CLUSTER=" + cluster.Name}
}

func (s *server) Enter(ctx context.Context, r *pb.HomeRequest) (*pb.Entrance, error) {
	entrance, err := s.peer.(Entering).Enter(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob()))
	return &pb.Entrance{Script: []byte(entrance.Script), Marks: entrance.Marks}, err
}

// Enter implements Entering. It fails with errors.ErrUnsupported if the backend does not.
func (c *Client) Enter(ctx context.Context, cluster Cluster, handle job.Handle) (Entrance, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewEnteringClient(to).Enter(ctx, &pb.HomeRequest{Cluster: to.cluster, Job: handleToWire(handle)})
	return Entrance{Script: string(reply.GetScript()), Marks: reply.GetMarks()}, err
}
