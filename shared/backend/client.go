package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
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
	shell              shellServer
	connections        atomic.Uint64

	mu       sync.Mutex
	running  *process
	failure  error
	failedAt time.Time
	closed   bool
}

// NewClient returns a client for program, whose error output goes to log.
// socketDir must be private to the user, and its path at most 80 bytes long.
func NewClient(program, socketDir string, log io.Writer) *Client {
	return &Client{program: program, socketDir: socketDir, log: log}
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
	if c.running, err = startProcess(c.program, c.socketDir, c.log, &c.shell); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		c.failure, c.failedAt = fmt.Errorf("the backend %s does not start: %s", c.program, first), time.Now()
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

// A line carries one call about a cluster, whose connection it lends to the backend meanwhile.
type line struct {
	// No call is a stream.
	grpc.ClientConnInterface
	client *Client
	runner remote.Runner
	// cluster is for the request.
	cluster *pb.Cluster
}

func (c *Client) lineTo(cluster Cluster) line {
	return line{client: c, runner: cluster.Runner, cluster: &pb.Cluster{
		Name: cluster.Name, Spool: cluster.Spool, Slots: int32(cluster.Slots), Connection: c.connections.Add(1),
	}}
}

func (l line) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	c := l.client
	p, err := c.process()
	if err != nil {
		return Later(err)
	}
	c.shell.runners.Store(l.cluster.Connection, l.runner)
	defer c.shell.runners.Delete(l.cluster.Connection)
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = p.conn.Invoke(bounded, method, request, reply, options...)
	if code := status.Code(err); ctx.Err() == nil && (code == codes.Unavailable || code == codes.DeadlineExceeded) {
		c.discard(p)
		return fmt.Errorf("the backend %s crashed or hung, and will be restarted", c.program)
	}
	return errorFromWire(err)
}

// Check implements Peer.
func (c *Client) Check(ctx context.Context, cluster Cluster, submission Submission) (string, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewPeerClient(to).Check(ctx, to.forSubmission(submission))
	return reply.GetCommand(), err
}

// Submit implements Peer.
func (c *Client) Submit(ctx context.Context, cluster Cluster, submission Submission) (string, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewPeerClient(to).Submit(ctx, to.forSubmission(submission))
	if err == nil && reply.GetId() == "" {
		err = errors.New("the backend returned no job id")
	}
	return reply.GetId(), err
}

// Find implements Peer.
func (c *Client) Find(ctx context.Context, cluster Cluster, folders []string) ([]job.Status, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewPeerClient(to).Find(ctx, &pb.FindRequest{Cluster: to.cluster, Folders: folders})
	return convert(reply.GetJobs(), statusFromWire), err
}

// Status implements Peer.
func (c *Client) Status(ctx context.Context, cluster Cluster, jobs []job.Handle) ([]job.Status, error) {
	to := c.lineTo(cluster)
	request := &pb.JobsRequest{Cluster: to.cluster, Jobs: convert(jobs, handleToWire)}
	reply, err := pb.NewPeerClient(to).Status(ctx, request)
	if err == nil && len(reply.GetJobs()) != len(jobs) {
		return nil, fmt.Errorf("the backend returned %d statuses for %d jobs", len(reply.GetJobs()), len(jobs))
	}
	return convert(reply.GetJobs(), statusFromWire), err
}

// Cancel implements Peer.
func (c *Client) Cancel(ctx context.Context, cluster Cluster, jobs []job.Handle) error {
	to := c.lineTo(cluster)
	_, err := pb.NewPeerClient(to).Cancel(ctx, &pb.JobsRequest{Cluster: to.cluster, Jobs: convert(jobs, handleToWire)})
	return err
}

// Read implements Home.
func (c *Client) Read(ctx context.Context, cluster Cluster, submitted job.Job) (job.Job, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewHomeClient(to).Read(ctx, &pb.ReadRequest{Cluster: to.cluster, Job: jobToWire(submitted)})
	return jobFromWire(reply), err
}

// Park implements Home.
func (c *Client) Park(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewHomeClient(to).Park(ctx, &pb.HomeRequest{Cluster: to.cluster, Job: handleToWire(handle)})
	return statusFromWire(reply), err
}

// Repark implements Reparking. A backend that does not is asked to Park.
func (c *Client) Repark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	to := c.lineTo(cluster)
	request := &pb.HomeRequest{Cluster: to.cluster, Job: handleToWire(handle), Again: true}
	reply, err := pb.NewHomeClient(to).Park(ctx, request)
	return statusFromWire(reply), err
}

// Unpark implements Home.
func (c *Client) Unpark(ctx context.Context, cluster Cluster, handle job.Handle) (job.Status, error) {
	to := c.lineTo(cluster)
	reply, err := pb.NewHomeClient(to).Unpark(ctx, &pb.HomeRequest{Cluster: to.cluster, Job: handleToWire(handle)})
	return statusFromWire(reply), err
}

// Announce implements Home.
func (c *Client) Announce(ctx context.Context, cluster Cluster, handle job.Handle, running time.Duration) error {
	to := c.lineTo(cluster)
	request := &pb.AnnounceRequest{Cluster: to.cluster, Job: handleToWire(handle), RunningMs: running.Milliseconds()}
	_, err := pb.NewHomeClient(to).Announce(ctx, request)
	return err
}

// Steer implements Steering.
func (c *Client) Steer(ctx context.Context, cluster Cluster, handle job.Handle, order job.Order) error {
	to := c.lineTo(cluster)
	request := &pb.SteerRequest{
		Cluster: to.cluster, Job: handleToWire(handle), Verb: order.Verb, Args: order.Args, Step: order.Step,
	}
	_, err := pb.NewSteeringClient(to).Steer(ctx, request)
	return err
}

// Finish implements Home.
func (c *Client) Finish(ctx context.Context, cluster Cluster, handle job.Handle, outcome job.Outcome) error {
	to := c.lineTo(cluster)
	_, err := pb.NewHomeClient(to).Finish(ctx, to.forOutcome(handle, outcome))
	return err
}
