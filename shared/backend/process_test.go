package backend

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// TestMain makes this program a backend too, which keeps its connection alive and never hears that it should end.
func TestMain(m *testing.M) {
	if os.Getenv(handshake.MagicCookieKey) == "" {
		m.Run()
		return
	}
	deaf := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		if strings.HasSuffix(info.FullMethod, "/Shutdown") {
			<-ctx.Done()
		}
		return serve(ctx, request)
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: &grpcPlugin{}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.UnaryInterceptor(deaf))...)
		},
	})
}

func TestCloseEndsABackendThatDoesNotAnswer(t *testing.T) {
	// The path of t.TempDir can be too long for a socket.
	sockets, err := os.MkdirTemp("", "jobrace-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(sockets)
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	client := NewClient(program, sockets, io.Discard)
	running, err := client.process()
	if err != nil {
		t.Fatal(err)
	}
	pid := running.client.ReattachConfig().Pid
	client.Close()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the backend is still there: %v", err)
	}
}
