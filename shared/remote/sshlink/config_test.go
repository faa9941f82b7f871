package sshlink

import (
	"encoding/pem"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
)

func TestTargets(t *testing.T) {
	for text, want := range map[string]target{
		"beta":                  {host: "beta"},
		"ada@beta.example:2222": {"ada", "beta.example", "2222"},
		"ada@lab.example@beta":  {"ada@lab.example", "beta", ""},
		`LAB\ada@beta`:          {`LAB\ada`, "beta", ""},
		"[::1]":                 {host: "::1"},
		"ssh://ada@[::1]:22":    {"ada", "::1", "22"},
		"[127.0.0.1]:22":        {"", "127.0.0.1", "22"},
	} {
		if got, err := parseTarget(text); got != want || err != nil {
			t.Errorf("parseTarget(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "-V", "ada@-V", "-l@beta", "[-V]", "@beta", "ada@", "beta:", "beta:0", "beta:65536", "beta:ssh",
		"::1", "[::1", "[::1]x", "[::1%$x]", "two words", "a;b", "$x@beta", "beta\n",
	} {
		if got, err := parseTarget(text); err == nil {
			t.Errorf("parseTarget(%q) = %v; want an error", text, got)
		}
	}
}

func (u *testUser) resolve(target string) route {
	hops, err := resolveRoute(u.t.Context(), &u.settings, target)
	check(u.t, err)
	return hops
}

func TestPathsAreExpanded(t *testing.T) {
	u := newUser(t)
	t.Setenv("KEYS", "/keys")
	u.configure(`Host beta
		HostName login.example
		User ada
		IdentityFile ~/%n-%r@%h:%p-%%
		IdentityFile ${KEYS}/%u
		IdentityAgent $KEYS
		UserKnownHostsFile "/a folder/hosts" /other`)
	h := u.resolve("beta:2222").destination()
	got := [][]string{h.paths("identityfile"), h.knownHostsFiles(), {h.agentSocket()}}
	want := [][]string{
		{u.path("beta-ada@login.example:2222-%"), "/keys/" + u.name, u.path("key")},
		{"/a folder/hosts", "/other", "/dev/null"},
		{"/keys"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheConnectionHashIsSSHsOwn(t *testing.T) {
	u := newUser(t)
	// From 9.6 the hash covers the jump host. This stands for a release whose hash is not any that is known.
	u.settings.program = u.write("ssh", "#!/bin/bash\nexec ssh \"${@//%C/own-hash}\"\n")
	check(t, os.Chmod(u.settings.program, 0o700))
	u.configure("Host beta\nProxyJump ada@jump:2222\nIdentityFile /keys/%C")
	if got := u.resolve("beta").destination().paths("identityfile")[0]; got != "/keys/own-hash" {
		t.Errorf("the key is %s", got)
	}
}

func TestJumpsAreFollowedAsBySSH(t *testing.T) {
	u := newUser(t)
	u.configure("Host beta\nProxyJump a,b:2222,[::1]\nHost a\nProxyJump first\nHost b\nProxyJump ignored")
	var got []string
	for _, h := range u.resolve("beta") {
		got = append(got, h.address())
	}
	if diff := cmp.Diff([]string{"first:22", "a:22", "b:2222", "[::1]:22", "beta:22"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadConfiguration(t *testing.T) {
	for config, want := range map[string]string{
		"NoSuchOption yes":                         "bad configuration option: nosuchoption; check it with `ssh -G a`",
		"Host a\nProxyJump b\nHost b\nProxyJump a": "form a loop",
	} {
		u := newUser(t)
		u.configure(config)
		_, err := resolveRoute(t.Context(), &u.settings, "a")
		wantPhrases(t, err, want)
	}
}

func TestWhatNeedsOpenSSH(t *testing.T) {
	u := newUser(t)
	securityKey := pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: []byte(ssh.KeyAlgoSKED25519)})
	for option, want := range map[string]bool{
		"ProxyCommand none":                                  false,
		"HostbasedAuthentication yes":                        false,
		"IdentityFile " + u.path("absent_sk"):                false,
		"IdentityFile " + u.write("sk", string(securityKey)): true,
		"ProxyCommand relay %h":                              true,
		"KnownHostsCommand /bin/true":                        true,
		"PKCS11Provider /lib/card.so":                        true,
	} {
		u.hosts = ""
		u.configure("Host beta\nProxyJump jump\nHost jump\n" + option)
		if got := u.resolve("beta").needsOpenSSH(); got != want {
			t.Errorf("%s: got %v; want %v", option, got, want)
		}
	}
}

func TestForeignTextIsMadeOneSafeLine(t *testing.T) {
	got := quoted("ssh: Could not open /Users/Ada:\r\n No such \x1bfile.\n")
	if want := "could not open /Users/Ada: no such file"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}
