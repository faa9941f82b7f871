package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

const (
	// callTimeout bounds a backend that hangs. Its commands have shorter limits of their own.
	callTimeout = 3 * time.Minute
	// startRetry keeps a program that cannot start from being tried for every call.
	startRetry = 2 * time.Second
)

// A Client has every service of a backend, and runs a backend's program: at the first call, and again after a crash.
type Client struct {
	program, socketDir string
	log                io.Writer
	shell              *shellServer

	mu       sync.Mutex
	running  *process
	failure  error
	failedAt time.Time
	closed   bool
}

// NewClient returns a client for program, whose error output goes to log.
// socketDir must be private to the user, and its path at most 80 bytes long.
func NewClient(program, socketDir string, log io.Writer) *Client {
	return &Client{
		program:   program,
		socketDir: socketDir,
		log:       log,
		shell:     &shellServer{runners: map[uint64]remote.Runner{}},
	}
}

// Close ends the program.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.running != nil {
		c.running.stop()
	}
}

// ServesHome reports whether the backend implements Home.
func (c *Client) ServesHome() (bool, error) {
	p, err := c.process()
	return err == nil && p.servesHome, err
}

func (c *Client) process() (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, errors.New("the backend has been stopped")
	case c.running != nil && !c.running.client.Exited():
		return c.running, nil
	case time.Since(c.failedAt) < startRetry:
		return nil, c.failure
	case c.running != nil:
		go c.running.stop()
	}
	var err error
	if c.running, err = startProcess(c.program, c.socketDir, c.log, c.shell); err != nil {
		c.failure, c.failedAt = describeStartFailure(c.program, err), time.Now()
		return nil, c.failure
	}
	return c.running, nil
}

func (c *Client) discard(p *process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == p {
		c.running = nil
		go p.stop()
	}
}

// call makes one RPC with the cluster's connection lent to the backend.
func call[Reply any](
	ctx context.Context, c *Client, cluster Cluster, rpc func(context.Context, *process, *pb.Cluster) (Reply, error),
) (Reply, error) {
	p, err := c.process()
	if err != nil {
		var none Reply
		return none, Later(err)
	}
	connection, takeBack := c.shell.lend(cluster.Runner)
	defer takeBack()
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := rpc(bounded, p, &pb.Cluster{
		Name:       cluster.Name,
		Spool:      cluster.Spool,
		Slots:      int32(cluster.Slots),
		Connection: connection,
	})
	if code := status.Code(err); ctx.Err() == nil && (code == codes.Unavailable || code == codes.DeadlineExceeded) {
		c.discard(p)
		return reply, fmt.Errorf("the backend %s crashed or hung, and will be restarted", c.program)
	}
	return reply, errorFromWire(err)
}

// Check implements Peer.
func (c *Client) Check(ctx context.Context, cluster Cluster, submission Submission) (string, error) {
	rpc := func(ctx context.Context, p *process, to *pb.Cluster) (*pb.CheckResponse, error) {
		return pb.NewPeerClient(p.conn).Check(ctx, submissionToWire(to, submission))
	}
	reply, err := call(ctx, c, cluster, rpc)
	return reply.GetCommand(), err
}

// Submit implements Peer.
func (c *Client) Submit(ctx context.Context, cluster Cluster, submission Submission) (string, error) {
	rpc := func(ctx context.Context, p *process, to *pb.Cluster) (*pb.SubmitResponse, error) {
		return pb.NewPeerClient(p.conn).Submit(ctx, submissionToWire(to, submission))
	}
	reply, err := call(ctx, c, cluster, rpc)
	if err == nil && reply.GetId() == "" {
		err = errors.New("the backend returned no job id")
	}
	return reply.GetId(), err
}

// Find implements Peer.
func (c *Client) Find(ctx context.Context, cluster Cluster, folders []string) ([]job.Status, error) {
	rpc := func(ctx context.Context, p *process, to *pb.Cluster) (*pb.StatusResponse, error) {
		return pb.NewPeerClient(p.conn).Find(ctx, &pb.FindRequest{Cluster: to, Folders: folders})
	}
	reply, err := call(ctx, c, cluster, rpc)
	return convert(reply.GetJobs(), statusFromWire), err
}

// Status implements Peer.
func (c *Client) Status(ctx context.Context, cluster Cluster, jobs []job.Handle) ([]job.Status, error) {
	rpc := func(ctx context.Context, p *process, to *pb.Cluster) (*pb.StatusResponse, error) {
		return pb.NewPeerClient(p.conn).Status(ctx, &pb.JobsRequest{Cluster: to, Jobs: convert(jobs, handleToWire)})
	}
	reply, err := call(ctx, c, cluster, rpc)
	if err == nil && len(reply.GetJobs()) != len(jobs) {
		return nil, fmt.Errorf("the backend returned %d statuses for %d jobs", len(reply.GetJobs()), len(jobs))
	}
	return convert(reply.GetJobs(), statusFromWire), err
}

// Cancel implements Peer.
func (c *Client) Cancel(ctx context.Context, cluster Cluster, jobs []job.Handle) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		return pb.NewPeerClient(p.conn).Cancel(ctx, &pb.JobsRequest{Cluster: to, Jobs: convert(jobs, handleToWire)})
	})
	return err
}

// Read implements Home.
func (c *Client) Read(ctx context.Context, cluster Cluster, submitted job.Job) (job.Job, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Job, error) {
		return pb.NewHomeClient(p.conn).Read(ctx, &pb.ReadRequest{Cluster: to, Job: jobToWire(submitted)})
	})
	return jobFromWire(reply), err
}

// Park implements Home.
func (c *Client) Park(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.JobStatus, error) {
		return pb.NewHomeClient(p.conn).Park(ctx, &pb.HomeRequest{Cluster: to, Job: handleToWire(handle)})
	})
	return statusFromWire(reply), err
}

// Repark implements Reparking. A backend that does not is asked to Park.
func (c *Client) Repark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.JobStatus, error) {
		return pb.NewHomeClient(p.conn).Park(ctx, &pb.HomeRequest{Cluster: to, Job: handleToWire(handle), Again: true})
	})
	return statusFromWire(reply), err
}

// Unpark implements Home.
func (c *Client) Unpark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	reply, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.JobStatus, error) {
		return pb.NewHomeClient(p.conn).Unpark(ctx, &pb.HomeRequest{Cluster: to, Job: handleToWire(handle)})
	})
	return statusFromWire(reply), err
}

// Announce implements Home.
func (c *Client) Announce(ctx context.Context, cluster Cluster, handle job.Handle, running time.Duration) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		request := &pb.AnnounceRequest{Cluster: to, Job: handleToWire(handle), RunningMs: running.Milliseconds()}
		return pb.NewHomeClient(p.conn).Announce(ctx, request)
	})
	return err
}

// Steer implements Steering.
func (c *Client) Steer(ctx context.Context, cluster Cluster, handle job.Handle, order job.Order) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		request := &pb.SteerRequest{
			Cluster: to,
			Job:     handleToWire(handle),
			Verb:    order.Verb,
			Args:    order.Args,
			Step:    order.Step,
		}
		return pb.NewSteeringClient(p.conn).Steer(ctx, request)
	})
	return err
}

// Finish implements Home.
func (c *Client) Finish(ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome) error {
	_, err := call(ctx, c, cluster, func(ctx context.Context, p *process, to *pb.Cluster) (*pb.Done, error) {
		return pb.NewHomeClient(p.conn).Finish(ctx, finishToWire(to, handle, outcome))
	})
	return err
}
