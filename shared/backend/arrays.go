package backend

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
)

// Spreading is what a Home adds so that its arrays spread. Its other calls then take the id of a task too, its
// Status of an array has Tasks, and its Finish of an array removes the tasks that are still parked.
// Every call is safe to repeat.
type Spreading interface {
	// Task returns one task of the array as a job of its own.
	Task(ctx context.Context, cluster Cluster, array job.Job, index int) (job.Job, error)
	// Throttle lets at most that many of the array's tasks run at home, or for 0 any number. It returns the
	// status as read afterwards.
	Throttle(ctx context.Context, cluster Cluster, array job.Handle, tasks int) (job.Status, error)
	// Acquit releases the jobs that depend on these tasks of the array, which have succeeded elsewhere.
	Acquit(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error
	// CancelTasks is Cancel for these tasks of the array. It may cancel the others too.
	CancelTasks(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error
	// Recall returns what the cluster's accounts, if it keeps any, know of these tasks,
	// which have left the queue, and maybe of others.
	Recall(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) (job.Tasks, error)
}

// Batching is what a Peer adds if it can queue several tasks of an array with one request.
type Batching interface {
	// SubmitBatch is Submit for each submission. It returns their results in the same order.
	SubmitBatch(ctx context.Context, cluster Cluster, submissions []Submission) []Submitted
}

// Submitted is the result of one Submit.
type Submitted struct {
	ID  string
	Err error
}

// Task implements Spreading.
func (c *Client) Task(ctx context.Context, cluster Cluster, array job.Job, index int) (job.Job, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Job, error) {
		request := &pb.TaskRequest{Cluster: to, Array: jobToWire(array), Index: int32(index)}
		return pb.NewSpreadingClient(p.conn).Task(ctx, request)
	})
	return jobFromWire(reply), err
}

// Throttle implements Spreading.
func (c *Client) Throttle(ctx context.Context, cluster Cluster, array job.Handle, tasks int) (job.Status, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.JobStatus, error) {
		request := &pb.ArrayRequest{Cluster: to, Array: handleToWire(array), Throttle: int32(tasks)}
		return pb.NewSpreadingClient(p.conn).Throttle(ctx, request)
	})
	return statusFromWire(reply), err
}

// Acquit implements Spreading.
func (c *Client) Acquit(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		request := &pb.ArrayRequest{Cluster: to, Array: handleToWire(array), Tasks: tasks.String()}
		return pb.NewSpreadingClient(p.conn).Acquit(ctx, request)
	})
	return err
}

// CancelTasks implements Spreading.
func (c *Client) CancelTasks(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		request := &pb.ArrayRequest{Cluster: to, Array: handleToWire(array), Tasks: tasks.String()}
		return pb.NewSpreadingClient(p.conn).CancelTasks(ctx, request)
	})
	return err
}

// Recall implements Spreading.
func (c *Client) Recall(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) (job.Tasks, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Tasks, error) {
		request := &pb.ArrayRequest{Cluster: to, Array: handleToWire(array), Tasks: tasks.String()}
		return pb.NewSpreadingClient(p.conn).Recall(ctx, request)
	})
	return tasksFromWire(reply), err
}

// SubmitBatch implements Batching. A backend that does not is asked to Submit each.
func (c *Client) SubmitBatch(ctx context.Context, cluster Cluster, submissions []Submission) []Submitted {
	var unbatched bool
	rpc := func(ctx context.Context, p *process, to *pb.Cluster) (*pb.BatchResponse, error) {
		request := &pb.BatchRequest{Submissions: convert(submissions, func(s Submission) *pb.SubmitRequest {
			return submissionToWire(to, s)
		})}
		reply, err := pb.NewBatchingClient(p.conn).SubmitBatch(ctx, request)
		unbatched = status.Code(err) == codes.Unimplemented
		return reply, err
	}
	reply, err := call(ctx, c, cluster, rpc)
	if err == nil && len(reply.GetResults()) != len(submissions) {
		err = fmt.Errorf("the backend returned %d results for %d submissions",
			len(reply.GetResults()), len(submissions))
	}
	results := make([]Submitted, len(submissions))
	for i := range results {
		switch r := &results[i]; {
		case unbatched && i > 0 && errors.Is(results[i-1].Err, ErrLater):
			r.Err = results[i-1].Err
		case unbatched:
			r.ID, r.Err = c.Submit(ctx, cluster, submissions[i])
		case err != nil:
			r.Err = err
		case reply.GetResults()[i].GetId() != "":
			r.ID = reply.GetResults()[i].GetId()
		default:
			failure := reply.GetResults()[i]
			r.Err = errorFromWire(status.Error(max(codes.Code(failure.GetCode()), codes.Unknown), failure.GetError()))
		}
	}
	return results
}

// An arrayServer serves whichever of the two services its backend has.
type arrayServer struct {
	pb.UnimplementedSpreadingServer
	pb.UnimplementedBatchingServer
	cluster   func(*pb.Cluster) Cluster
	spreading Spreading
	batching  Batching
}

func (s *arrayServer) Task(ctx context.Context, r *pb.TaskRequest) (*pb.Job, error) {
	task, err := s.spreading.Task(ctx, s.cluster(r.GetCluster()), jobFromWire(r.GetArray()), int(r.GetIndex()))
	return jobToWire(task), errorToWire(err)
}

func (s *arrayServer) Throttle(ctx context.Context, r *pb.ArrayRequest) (*pb.JobStatus, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return statusReply(s.spreading.Throttle(ctx, cluster, handle, int(r.GetThrottle())))
}

func (s *arrayServer) Acquit(ctx context.Context, r *pb.ArrayRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return &pb.Done{}, errorToWire(s.spreading.Acquit(ctx, cluster, handle, indicesFromWire(r.GetTasks())))
}

func (s *arrayServer) CancelTasks(ctx context.Context, r *pb.ArrayRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return &pb.Done{}, errorToWire(s.spreading.CancelTasks(ctx, cluster, handle, indicesFromWire(r.GetTasks())))
}

func (s *arrayServer) Recall(ctx context.Context, r *pb.ArrayRequest) (*pb.Tasks, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	tasks, err := s.spreading.Recall(ctx, cluster, handle, indicesFromWire(r.GetTasks()))
	return tasksToWire(tasks), errorToWire(err)
}

func (s *arrayServer) SubmitBatch(ctx context.Context, r *pb.BatchRequest) (*pb.BatchResponse, error) {
	if len(r.GetSubmissions()) == 0 {
		return &pb.BatchResponse{}, nil
	}
	results := s.batching.SubmitBatch(ctx, s.cluster(r.GetSubmissions()[0].GetCluster()),
		convert(r.GetSubmissions(), submissionFromWire))
	return &pb.BatchResponse{Results: convert(results, func(result Submitted) *pb.Submitted {
		failure := status.Convert(errorToWire(result.Err))
		return &pb.Submitted{Id: result.ID, Code: uint32(failure.Code()), Error: failure.Message()}
	})}, nil
}
