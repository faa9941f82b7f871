package sshlink

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

var (
	certificateAlgorithms = []string{
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
		ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
	plainAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
)

// hostKeys checks one host against known_hosts, which it only reads.
type hostKeys struct {
	host    *host
	db      *knownhosts.HostKeyDB
	address string // the host:port under which the keys are filed
	// portless is set when the keys are those of port 22, which ssh accepts for a port that has none.
	// A different key is then unknown rather than changed.
	portless bool
}

func loadHostKeys(h *host) (*hostKeys, error) {
	// Like ssh, pass over files that are missing, unreadable or without one valid line.
	files := slices.DeleteFunc(h.knownHostsFiles(), func(file string) bool {
		_, err := knownhosts.NewDB(file)
		return err != nil
	})
	db, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, fail(transient, "cannot read known_hosts: %v; check that file", err)
	}
	k := &hostKeys{host: h, db: db, address: h.address()}
	if alias := h.option("hostkeyalias"); alias != "" {
		k.address = net.JoinHostPort(alias, "22")
	} else if len(db.HostKeys(k.address)) == 0 {
		k.address, k.portless = net.JoinHostPort(h.option("hostname"), "22"), true
	}
	return k, nil
}

// algorithms asks for a key that can be checked. Other types come last, so that a host with
// none of the known ones is refused by check, which can say why.
func (k *hostKeys) algorithms() []string {
	var algorithms []string
	if slices.ContainsFunc(k.db.HostKeys(k.address), func(key knownhosts.PublicKey) bool { return key.Cert }) {
		// An authority may sign keys of any type, not only of its own.
		algorithms = slices.Clone(certificateAlgorithms)
	}
	for _, algorithm := range slices.Concat(k.db.HostKeyAlgorithms(k.address), plainAlgorithms) {
		if slices.Contains(plainAlgorithms, algorithm) && !slices.Contains(algorithms, algorithm) {
			algorithms = append(algorithms, algorithm)
		}
	}
	return algorithms
}

// check is an [ssh.HostKeyCallback].
func (k *hostKeys) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	err := k.lookUp(key)
	if err == nil {
		return nil
	}
	var revoked *xknownhosts.RevokedError
	if certificate, ok := key.(*ssh.Certificate); ok {
		plainErr := k.lookUp(certificate.Key)
		switch {
		case errors.As(plainErr, &revoked) || errors.As(k.lookUp(certificate.SignatureKey), &revoked):
			return revokedHostKey(k.host)
		case plainErr == nil:
			return nil
		}
		return fail(rejected, "the host certificate of %s is not trusted (%s); "+
			"check the @cert-authority line in known_hosts with the site",
			k.host.name(), quoted(err.Error()))
	}
	if errors.As(err, &revoked) {
		return revokedHostKey(k.host)
	}
	var mismatch *xknownhosts.KeyError
	if errors.As(err, &mismatch) && !k.portless {
		for _, known := range mismatch.Want {
			if !k.isAuthority(known.Key) {
				return changedHostKey(k.host, fmt.Sprintf("%s:%d", known.Filename, known.Line))
			}
		}
	}
	return unknownHostKey(k.host)
}

func (k *hostKeys) lookUp(key ssh.PublicKey) error {
	return k.db.HostKeyCallback()(k.address, &net.TCPAddr{IP: net.IPv4zero}, key)
}

func (k *hostKeys) isAuthority(key ssh.PublicKey) bool {
	return slices.ContainsFunc(k.db.HostKeys(k.address), func(known knownhosts.PublicKey) bool {
		return known.Cert && keyID(known) == keyID(key)
	})
}
