package sshlink

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"jobrace/shared/smallfile"
)

// maxKeyFile is far above the size of any key or certificate.
const maxKeyFile = 1 << 20

// identities is what can be offered to one host without asking the user for anything.
type identities struct {
	signers []ssh.Signer
	// The rest says what was left out.
	lockedKey          string
	expiredCertificate string
	securityKeyInAgent bool
}

// loadIdentities puts the configured keys before the agent's others, because servers hang up after
// a few refused ones.
func loadIdentities(h *host, inAgent []ssh.Signer, now time.Time) identities {
	var ids identities
	if !h.allowsKeys() {
		return ids
	}
	var keys []ssh.Signer
	for _, file := range h.paths("identityfile") {
		key, locked := loadKey(file, inAgent)
		if key != nil {
			keys = append(keys, key)
		} else if locked && ids.lockedKey == "" {
			ids.lockedKey = file
		}
	}
	for _, file := range h.certificateFiles() {
		certificate, ok := readPublicKey(file).(*ssh.Certificate)
		if !ok {
			continue
		}
		if certificate.ValidBefore <= uint64(now.Unix()) {
			ids.expiredCertificate = file
		} else if signer := signerFor(certificate, inAgent); signer != nil {
			ids.add(signer)
		} else if key := signerFor(certificate.Key, slices.Concat(keys, inAgent)); key != nil {
			if signer, err := ssh.NewCertSigner(certificate, key); err == nil {
				ids.add(signer)
			}
		}
	}
	if !h.enabled("identitiesonly") {
		keys = append(keys, inAgent...)
	}
	for _, key := range keys {
		ids.add(key)
	}
	return ids
}

func (ids *identities) add(signer ssh.Signer) {
	if strings.HasPrefix(signer.PublicKey().Type(), "sk-") {
		ids.securityKeyInAgent = true
	} else if signerFor(signer.PublicKey(), ids.signers) == nil {
		ids.signers = append(ids.signers, signer)
	}
}

// loadKey returns the key in file, or else the agent's copy: the file may have a passphrase, or hold
// only the public half.
func loadKey(file string, inAgent []ssh.Signer) (key ssh.Signer, locked bool) {
	text, _ := smallfile.Read(file, maxKeyFile)
	key, err := ssh.ParsePrivateKey(text)
	if err == nil {
		return key, false
	}
	halves := []ssh.PublicKey{readPublicKey(file), readPublicKey(file + ".pub")}
	var missing *ssh.PassphraseMissingError
	locked = errors.As(err, &missing)
	if locked {
		halves = append(halves, missing.PublicKey)
	}
	for _, public := range halves {
		if key := signerFor(public, inAgent); key != nil {
			return key, false
		}
	}
	return nil, locked
}

func (h *host) certificateFiles() []string {
	files := h.paths("certificatefile")
	for _, key := range h.paths("identityfile") {
		files = append(files, strings.TrimSuffix(key, ".pub")+"-cert.pub")
	}
	return files
}

// readPublicKey returns nil unless file holds a public key or a certificate.
func readPublicKey(file string) ssh.PublicKey {
	text, _ := smallfile.Read(file, maxKeyFile)
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil
	}
	return key
}

func signerFor(key ssh.PublicKey, signers []ssh.Signer) ssh.Signer {
	for _, signer := range signers {
		if key != nil && keyID(signer.PublicKey()) == keyID(key) {
			return signer
		}
	}
	return nil
}

func keyID(key ssh.PublicKey) string { return string(key.Marshal()) }

// isSecurityKeyFile looks for the key's type, which is in the clear even under a passphrase.
func isSecurityKeyFile(file string) bool {
	text, _ := smallfile.Read(file, maxKeyFile)
	if block, _ := pem.Decode(text); block != nil {
		text = block.Bytes
	}
	return bytes.Contains(text, []byte(ssh.KeyAlgoSKED25519)) || bytes.Contains(text, []byte(ssh.KeyAlgoSKECDSA256))
}

// agentKeys lists the keys of the agent at socket; an absent or stuck agent has none.
// They can sign until hangUp is called.
func agentKeys(ctx context.Context, socket string) (keys []ssh.Signer, hangUp func()) {
	if socket == "" {
		return nil, func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, func() {}
	}
	hangUp = func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	keys, _ = agent.NewClient(conn).Signers()
	return keys, hangUp
}
