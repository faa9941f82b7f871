package sshlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// dial logs in to each hop through the one before, with the built-in client.
func dial(ctx context.Context, s *settings, hops route) (*connection, error) {
	socket, err := reach(ctx, s, hops[0], new(net.Dialer).DialContext)
	if err != nil {
		return nil, unreachable(hops[0], describeNetworkError(err))
	}
	// Every hop runs inside this socket, and closing it never waits for the network.
	hangUp := func() { _ = socket.Close() }

	stream := socket
	for i, jump := range hops[:len(hops)-1] {
		client, err := logIn(ctx, s, jump, stream, hangUp)
		if err != nil {
			hangUp()
			return nil, err
		}
		if stream, err = reach(ctx, s, hops[i+1], client.DialContext); err != nil {
			hangUp()
			return nil, unreachable(hops[i+1], describeNetworkError(err)+" at jump host "+jump.name())
		}
	}

	conn := newConnection(s, hops.destination(), hangUp)
	if conn.client, err = logIn(ctx, s, conn.host, watchedStream{stream, conn}, hangUp); err != nil {
		hangUp()
		return nil, err
	}
	go conn.keepAlive(s.keepAliveTicks())
	return conn, nil
}

func reach(
	ctx context.Context, s *settings, h *host, open func(context.Context, string, string) (net.Conn, error),
) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, h.connectTimeout(s.dialTimeout))
	defer cancel()
	return open(ctx, h.network(), h.address())
}

// logIn offers keys only. Even an empty answer to a password or a second factor would count as a
// failed login, or ring the user's phone.
func logIn(life context.Context, s *settings, h *host, stream net.Conn, hangUp func()) (*ssh.Client, error) {
	known, err := loadHostKeys(h)
	if err != nil {
		return nil, err
	}
	inAgent, leaveAgent := agentKeys(life, h.agentSocket())
	defer leaveAgent()
	ids := loadIdentities(h, inAgent, s.now())

	timeout := h.connectTimeout(s.handshakeTimeout)
	ctx, cancel := context.WithTimeout(life, timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() {
		hangUp()
		leaveAgent()
	})
	var progress *ssh.ClientAuthContext
	conn, channels, requests, err := ssh.NewClientConn(stream, h.address(), &ssh.ClientConfig{
		User:              h.option("user"),
		HostKeyCallback:   known.check,
		HostKeyAlgorithms: known.algorithms(),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(ids.signers...)},
		AuthCallback: func(latest *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			progress = latest
			return nil, nil
		},
	})
	if !stop() {
		return nil, unreachable(h, fmt.Sprintf("the ssh handshake timed out after %v", timeout))
	}
	if err == nil {
		return ssh.NewClient(conn, channels, requests), nil
	}

	var hostKeyFailure *failure
	var mismatch *ssh.AlgorithmNegotiationError
	switch {
	case errors.As(err, &hostKeyFailure):
		return nil, hostKeyFailure
	case errors.As(err, &mismatch):
		f := fail(rejected, "%s has no %s algorithm in common with jobrace; install OpenSSH's client",
			h.name(), mismatch.What)
		f.programMayGetIn = true
		return nil, f
	case progress == nil:
		return nil, unreachable(h, describeNetworkError(err))
	case isHangUp(err):
		// So sshd treats an account that is expired or barred.
		return nil, fail(rejected, "%s hung up during the login; try `ssh %s` to see why",
			h.name(), h.target.commandLine())
	}
	f := explainRefusal(h, ids, progress, err)
	f.programMayGetIn = ids.securityKeyInAgent || canUseOtherMethod(life, h, progress.AllowedMethods)
	return nil, f
}

func explainRefusal(h *host, ids identities, progress *ssh.ClientAuthContext, err error) *failure {
	methods := strings.Join(progress.AllowedMethods, ", ")
	switch {
	case len(progress.PartialSuccessMethods) > 0:
		return loginNeeded(h, "asks for a second factor ("+methods+")", "")
	case strings.Contains(strings.ToLower(err.Error()), "too many authentication failures"):
		return tooManyKeys(h)
	case !slices.Contains(progress.AllowedMethods, "publickey"):
		return loginNeeded(h, "takes no keys, only "+methods, "")
	case ids.expiredCertificate != "":
		return loginNeeded(h, "accepted no key, and "+ids.expiredCertificate+" has expired", "renew it")
	case ids.lockedKey != "":
		return loginNeeded(h, "accepted no key, and "+ids.lockedKey+" has a passphrase", "load it with ssh-add")
	case len(ids.signers) == 0:
		return loginNeeded(h, "asks for a key and none was found", "load one with ssh-add")
	case strings.Contains(err.Error(), "agent: "):
		return loginNeeded(h, "asks for a key that your ssh agent would not sign with", "unlock the agent")
	}
	return loginNeeded(h, "accepted none of your keys for user "+h.option("user"), "install one there")
}

func tooManyKeys(h *host) *failure {
	return loginNeeded(h, "hung up after too many refused keys", "set IdentityFile and IdentitiesOnly for it")
}

// canUseOtherMethod reports whether the ssh program could answer with Kerberos or this machine's host key.
func canUseOtherMethod(ctx context.Context, h *host, offered []string) bool {
	if h.enabled("hostbasedauthentication") && slices.Contains(offered, "hostbased") {
		return true
	}
	if !h.enabled("gssapiauthentication") || !slices.Contains(offered, "gssapi-with-mic") {
		return false
	}
	// Distributions turn GSSAPI on by default. Without a ticket it would only add a failed login.
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	var noTicket *exec.ExitError
	return !errors.As(unattended(ctx, "klist", "-s").Run(), &noTicket)
}

func isHangUp(err error) bool {
	var network *net.OpError
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &network)
}

func describeNetworkError(err error) string {
	var (
		lookup  *net.DNSError
		system  *os.SyscallError
		refused *ssh.OpenChannelError
	)
	switch {
	case errors.As(err, &lookup):
		return "cannot resolve " + lookup.Name
	case errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err):
		return "connection timed out"
	case errors.As(err, &system):
		return system.Err.Error()
	case errors.As(err, &refused) && refused.Reason == ssh.Prohibited:
		return "forwarding is not allowed"
	case errors.As(err, &refused):
		return quoted(refused.Message)
	case isHangUp(err):
		return "connection closed"
	}
	return quoted(err.Error())
}
