package backend

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

const (
	pluginName = "backend"
	// lifelineFD is the read end of a pipe whose write end only the agent holds.
	lifelineFD = 3
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "JOBRACE_BACKEND", MagicCookieValue: "race"}

// Serve is a backend's main function. It ends the process when the agent has gone, however that happened.
func Serve(peer Peer) {
	if os.Getenv(handshake.MagicCookieKey) == handshake.MagicCookieValue {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
			os.Exit(0)
		}()
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: &grpcPlugin{peer: peer}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer:      newServer,
	})
}

// newServer returns one that keeps the classes of its methods' errors.
func newServer(options []grpc.ServerOption) *grpc.Server {
	classify := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		reply, err := serve(ctx, request)
		return reply, errorToWire(err)
	}
	return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage), grpc.UnaryInterceptor(classify))...)
}

type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	peer Peer
}

func (p *grpcPlugin) GRPCServer(broker *plugin.GRPCBroker, grpcServer *grpc.Server) error {
	s := &server{peer: p.peer, broker: broker}
	pb.RegisterBackendServer(grpcServer, s)
	pb.RegisterPeerServer(grpcServer, s)
	pb.RegisterSteeringServer(grpcServer, s)
	if s.home, _ = p.peer.(Home); s.home != nil {
		pb.RegisterHomeServer(grpcServer, s)
	}
	if _, is := p.peer.(Surveying); is {
		pb.RegisterSurveyingServer(grpcServer, s)
	}
	if _, is := p.peer.(Trying); is {
		pb.RegisterTryingServer(grpcServer, s)
	}
	if _, is := p.peer.(Entering); is {
		pb.RegisterEnteringServer(grpcServer, s)
	}
	if _, is := p.peer.(Lingering); is {
		pb.RegisterLingeringServer(grpcServer, s)
	}
	if _, is := p.peer.(Spreading); is {
		pb.RegisterSpreadingServer(grpcServer, s)
	}
	if _, is := p.peer.(Measuring); is {
		pb.RegisterMeasuringServer(grpcServer, s)
	}
	if _, is := p.peer.(Mailing); is {
		pb.RegisterMailingServer(grpcServer, s)
	}
	if _, is := p.peer.(Listing); is {
		pb.RegisterListingServer(grpcServer, s)
	}
	if _, is := p.peer.(Batching); is {
		pb.RegisterBatchingServer(grpcServer, s)
	}
	return nil
}

func (p *grpcPlugin) GRPCClient(_ context.Context, broker *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return &link{conn: conn, broker: broker}, nil
}

// A server turns RPCs into calls of a backend's Go methods. Only the services that the backend has are registered.
type server struct {
	pb.UnimplementedBackendServer
	pb.UnimplementedPeerServer
	pb.UnimplementedHomeServer
	pb.UnimplementedSteeringServer
	pb.UnimplementedSurveyingServer
	pb.UnimplementedLingeringServer
	pb.UnimplementedSpreadingServer
	pb.UnimplementedMeasuringServer
	pb.UnimplementedMailingServer
	pb.UnimplementedListingServer
	pb.UnimplementedBatchingServer
	pb.UnimplementedTryingServer
	pb.UnimplementedEnteringServer
	peer   Peer
	home   Home
	broker *plugin.GRPCBroker
	agent  atomic.Pointer[grpc.ClientConn]
}

func (s *server) Open(ctx context.Context, r *pb.OpenRequest) (*pb.OpenResponse, error) {
	conn, err := s.broker.Dial(r.GetBrokerId())
	if err != nil {
		return nil, err
	}
	// gRPC dials lazily, and the broker waits only five seconds. Connection 0 does nothing.
	if _, err := pb.NewShellClient(conn).Run(ctx, &pb.RunRequest{}); err != nil {
		return nil, err
	}
	s.agent.Store(conn)
	return &pb.OpenResponse{ServesHome: s.home != nil}, nil
}

func (s *server) cluster(c *pb.Cluster) Cluster {
	return Cluster{
		Name: c.GetName(), Spool: c.GetSpool(), Slots: int(c.GetSlots()),
		Runner: callback{pb.NewShellClient(s.agent.Load()), c.GetConnection()},
	}
}

func (s *server) Check(ctx context.Context, r *pb.SubmitRequest) (*pb.CheckResponse, error) {
	command, err := s.peer.Check(ctx, s.cluster(r.GetCluster()), submissionFromWire(r))
	return &pb.CheckResponse{Command: text(command)}, err
}

func (s *server) Submit(ctx context.Context, r *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	id, err := s.peer.Submit(ctx, s.cluster(r.GetCluster()), submissionFromWire(r))
	return &pb.SubmitResponse{Id: id}, err
}

func (s *server) Find(ctx context.Context, r *pb.FindRequest) (*pb.StatusResponse, error) {
	found, err := s.peer.Find(ctx, s.cluster(r.GetCluster()), r.GetFolders())
	return &pb.StatusResponse{Jobs: convert(found, statusToWire)}, err
}

func (s *server) Status(ctx context.Context, r *pb.JobsRequest) (*pb.StatusResponse, error) {
	statuses, err := s.peer.Status(ctx, s.cluster(r.GetCluster()), convert(r.GetJobs(), handleFromWire))
	return &pb.StatusResponse{Jobs: convert(statuses, statusToWire)}, err
}

func (s *server) Cancel(ctx context.Context, r *pb.JobsRequest) (*pb.Done, error) {
	return &pb.Done{}, s.peer.Cancel(ctx, s.cluster(r.GetCluster()), convert(r.GetJobs(), handleFromWire))
}

func (s *server) Read(ctx context.Context, r *pb.ReadRequest) (*pb.Job, error) {
	read, err := s.home.Read(ctx, s.cluster(r.GetCluster()), jobFromWire(r.GetJob()))
	return jobToWire(read), err
}

func (s *server) Park(ctx context.Context, r *pb.HomeRequest) (*pb.JobStatus, error) {
	park := s.home.Park
	if reparking, reparks := s.home.(Reparking); reparks && r.GetAgain() {
		park = reparking.Repark
	}
	return statusReply(park(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob())))
}

func (s *server) Unpark(ctx context.Context, r *pb.HomeRequest) (*pb.JobStatus, error) {
	return statusReply(s.home.Unpark(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob())))
}

func (s *server) Announce(ctx context.Context, r *pb.AnnounceRequest) (*pb.Done, error) {
	running := time.Duration(r.GetRunningMs()) * time.Millisecond
	return &pb.Done{}, s.home.Announce(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob()), running)
}

func (s *server) Steer(ctx context.Context, r *pb.SteerRequest) (*pb.Done, error) {
	steering, steers := s.peer.(Steering)
	if !steers {
		return nil, Refused(errors.New("its jobs can only be cancelled"))
	}
	order := job.Order{Verb: r.GetVerb(), Args: r.GetArgs(), Step: r.GetStep()}
	return &pb.Done{}, steering.Steer(ctx, s.cluster(r.GetCluster()), handleFromWire(r.GetJob()), order)
}

func (s *server) Finish(ctx context.Context, r *pb.FinishRequest) (*pb.Done, error) {
	cluster, handle := s.cluster(r.GetCluster()), handleFromWire(r.GetJob())
	return &pb.Done{}, s.home.Finish(ctx, cluster, handle, outcomeFromWire(r))
}

func statusReply(status job.Status, err error) (*pb.JobStatus, error) {
	return statusToWire(status), err
}

// A callback is a Runner that asks the agent to run the command.
type callback struct {
	shell      pb.ShellClient
	connection uint64
}

func (c callback) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	request := &pb.RunRequest{
		Connection: c.connection,
		Script:     []byte(command.Script),
		PatienceMs: command.Patience.Milliseconds(),
	}
	var err error
	if command.Stdin != nil {
		if request.Stdin, err = io.ReadAll(command.Stdin); err != nil {
			return remote.Result{}, remote.NotRun(err)
		}
	}
	reply, err := c.shell.Run(ctx, request, grpc.MaxCallRecvMsgSize(maxMessage))
	if err = errorFromWire(err); err != nil {
		// The class is taken off: whether the backend's whole call did nothing is for the backend to say.
		plain := errors.New(err.Error())
		if errors.Is(err, ErrLater) {
			plain = remote.NotRun(plain)
		}
		return remote.Result{}, plain
	}
	result := remote.Result{Stdout: reply.GetStdout(), Stderr: reply.GetStderr(), Status: int(reply.GetStatus())}
	if command.Stdout != nil {
		_, err = command.Stdout.Write(result.Stdout)
		result.Stdout = nil
	}
	return result, err
}
