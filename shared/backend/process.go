package backend

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/remote"
)

const (
	startTimeout = 20 * time.Second
	stopTimeout  = 2 * time.Second
)

// A link is the agent's end of a running backend.
type link struct {
	conn   *grpc.ClientConn
	broker *plugin.GRPCBroker
}

// A process is one run of a backend's program.
type process struct {
	cmd        *exec.Cmd
	client     *plugin.Client
	conn       *grpc.ClientConn
	lifeline   *os.File
	servesHome bool
}

// startProcess puts the program's sockets in socketDir, which must be private and have a short path.
func startProcess(program, socketDir string, log io.Writer, shell *shellServer) (*process, error) {
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(program)
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = append(os.Environ(), plugin.EnvUnixSocketDir+"="+socketDir)
	p := &process{cmd: cmd, lifeline: lifeline, client: plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:     handshake,
		Plugins:             plugin.PluginSet{pluginName: &grpcPlugin{}},
		Cmd:                 cmd,
		SkipHostEnv:         true,
		AllowedProtocols:    []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCBrokerMultiplex: true,
		StartTimeout:        startTimeout,
		Logger:              hclog.NewNullLogger(),
		Stderr:              log,
		SyncStderr:          log,
	})}
	if err := p.open(shell); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *process) open(shell *shellServer) error {
	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(pluginName)
	if err != nil {
		return err
	}
	l := dispensed.(*link)
	id := l.broker.NextId()
	listener, err := l.broker.Accept(id)
	if err != nil {
		return err
	}
	shellRPC := newServer(nil)
	pb.RegisterShellServer(shellRPC, shell)
	// Serve returns when the backend's connection closes.
	go func() { _ = shellRPC.Serve(listener) }()

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	reply, err := pb.NewBackendClient(l.conn).Open(ctx, &pb.OpenRequest{BrokerId: id})
	p.conn, p.servesHome = l.conn, reply.GetServesHome()
	return errorFromWire(err)
}

// stop kills a program that does not end when asked. go-plugin would wait for its answer without limit, and gRPC
// spins meanwhile if a write has timed out, as one can while the agent is frozen.
func (p *process) stop() {
	if p.cmd.Process != nil {
		defer time.AfterFunc(stopTimeout, func() { _ = p.cmd.Process.Kill() }).Stop()
	}
	p.client.Kill()
	p.lifeline.Close()
}

// A shellServer lends clusters' connections to a backend, each for the length of one call.
type shellServer struct {
	pb.UnimplementedShellServer
	// runners holds a remote.Runner for each connection's number.
	runners sync.Map
}

func (s *shellServer) Run(ctx context.Context, r *pb.RunRequest) (*pb.RunResponse, error) {
	if r.GetConnection() == 0 {
		return &pb.RunResponse{}, nil
	}
	runner, lent := s.runners.Load(r.GetConnection())
	if !lent {
		return nil, Later(errors.New("the call that this connection belonged to has returned"))
	}
	command := remote.Command{
		Script: string(r.GetScript()), Patience: time.Duration(r.GetPatienceMs()) * time.Millisecond,
	}
	if len(r.GetStdin()) > 0 {
		command.Stdin = bytes.NewReader(r.GetStdin())
	}
	result, err := runner.(remote.Runner).Run(ctx, command)
	reply := &pb.RunResponse{Stdout: result.Stdout, Stderr: result.Stderr, Status: int32(result.Status)}
	return reply, LaterIfNotRun(err)
}
