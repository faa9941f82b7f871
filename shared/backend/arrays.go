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
	// ReleaseDependents releases the jobs that depend on these tasks of the array, which have succeeded elsewhere.
	// On the wire it is Acquit.
	ReleaseDependents(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error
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

func (l line) forTasks(array job.Handle, tasks job.Indices) *pb.ArrayRequest {
	return &pb.ArrayRequest{Cluster: l.cluster, Array: handleToWire(array), Tasks: tasks.String()}
}

// Task implements Spreading.
func (c *Client) Task(ctx context.Context, cluster Cluster, array job.Job, index int) (job.Job, error) {
	to := c.lineTo(cluster)
	request := &pb.TaskRequest{Cluster: to.cluster, Array: jobToWire(array), Index: int32(index)}
	reply, err := pb.NewSpreadingClient(to).Task(ctx, request)
	return jobFromWire(reply), err
}

// Throttle implements Spreading.
func (c *Client) Throttle(ctx context.Context, cluster Cluster, array job.Handle, tasks int) (job.Status, error) {
	to := c.lineTo(cluster)
	request := &pb.ArrayRequest{Cluster: to.cluster, Array: handleToWire(array), Throttle: int32(tasks)}
	reply, err := pb.NewSpreadingClient(to).Throttle(ctx, request)
	return statusFromWire(reply), err
}

// ReleaseDependents implements Spreading.
func (c *Client) ReleaseDependents(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error {
	to := c.lineTo(cluster)
	_, err := pb.NewSpreadingClient(to).Acquit(ctx, to.forTasks(array, tasks))
	return err
}

// CancelTasks implements Spreading.
func (c *Client) CancelTasks(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) error {
	to := c.lineTo(cluster)
	_, err := pb.NewSpreadingClient(to).CancelTasks(ctx, to.forTasks(array, tasks))
	return err
}

// Recall implements Spreading.
func (c *Client) Recall(ctx context.Context, cluster Cluster, array job.Handle, tasks job.Indices) (job.Tasks, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewSpreadingClient(to).Recall(ctx, to.forTasks(array, tasks))
	return tasksFromWire(reply), err
}

// SubmitBatch implements Batching. A backend that does not is asked to Submit each.
func (c *Client) SubmitBatch(ctx context.Context, cluster Cluster, submissions []Submission) []Submitted {
	to := c.lineTo(cluster)
	requests := convert(submissions, to.forSubmission)
	reply, err := pb.NewBatchingClient(to).SubmitBatch(ctx, &pb.BatchRequest{Submissions: requests})
	unbatched := errors.Is(err, errors.ErrUnsupported)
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

func (s *server) Task(ctx context.Context, r *pb.TaskRequest) (*pb.Job, error) {
	task, err := s.peer.(Spreading).Task(ctx, s.cluster(r.GetCluster()), jobFromWire(r.GetArray()), int(r.GetIndex()))
	return jobToWire(task), err
}

func (s *server) Throttle(ctx context.Context, r *pb.ArrayRequest) (*pb.JobStatus, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return statusReply(s.peer.(Spreading).Throttle(ctx, cluster, handle, int(r.GetThrottle())))
}

func (s *server) Acquit(ctx context.Context, r *pb.ArrayRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return &pb.Done{}, s.peer.(Spreading).ReleaseDependents(ctx, cluster, handle, indicesFromWire(r.GetTasks()))
}

func (s *server) CancelTasks(ctx context.Context, r *pb.ArrayRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	return &pb.Done{}, s.peer.(Spreading).CancelTasks(ctx, cluster, handle, indicesFromWire(r.GetTasks()))
}

func (s *server) Recall(ctx context.Context, r *pb.ArrayRequest) (*pb.Tasks, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetArray())
	tasks, err := s.peer.(Spreading).Recall(ctx, cluster, handle, indicesFromWire(r.GetTasks()))
	return tasksToWire(tasks), err
}

func (s *server) SubmitBatch(ctx context.Context, r *pb.BatchRequest) (*pb.BatchResponse, error) {
	if len(r.GetSubmissions()) == 0 {
		return &pb.BatchResponse{}, nil
	}
	results := s.peer.(Batching).SubmitBatch(ctx, s.cluster(r.GetSubmissions()[0].GetCluster()),
		convert(r.GetSubmissions(), submissionFromWire))
	return &pb.BatchResponse{Results: convert(results, func(result Submitted) *pb.Submitted {
		failure := status.Convert(errorToWire(result.Err))
		return &pb.Submitted{Id: result.ID, Code: uint32(failure.Code()), Error: failure.Message()}
	})}, nil
}
