package sshlink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A host is one machine with the user's configuration for it.
type host struct {
	target target
	// options is the output of "ssh -G": lower-case keywords, each with its values in order.
	options         map[string][]string
	localUser, home string
	// tokens holds the values of %C and %j, if the configuration uses them and ssh tells.
	tokens map[string]string
	// master is the socket of the control master to go through, if any.
	master string
}

// resolveHost asks ssh for t's configuration, since only ssh reads every Match and Include correctly.
// A non-empty jumps replaces the host's own ProxyJump.
func resolveHost(ctx context.Context, s *settings, t target, jumps string) (*host, error) {
	h := &host{target: t}
	h.localUser, h.home = s.account()
	if !s.haveProgram() {
		h.options = defaultOptions(t, h.localUser)
		return h, nil
	}

	var overrides []string
	if jumps != "" {
		overrides = []string{"-oProxyJump=" + jumps}
	}
	text, err := readConfig(ctx, s, t, overrides)
	if err != nil {
		return nil, err
	}
	h.options, h.tokens = parseOptions(text), map[string]string{}
	// What these stand for depends on the release. ssh fills them in where it prints the control path.
	for _, token := range []string{"%C", "%j"} {
		if !strings.Contains(text, token) {
			continue
		}
		// A release that does not know the token fails, though the text may hold it for another reason.
		answer, _ := readConfig(ctx, s, t, append(slices.Clone(overrides), "-oControlPath=/"+token))
		if values := parseOptions(answer)["controlpath"]; len(values) == 1 && values[0] != "/"+token {
			h.tokens[token] = strings.TrimPrefix(values[0], "/")
		}
	}
	return h, nil
}

// readConfig returns what "ssh -G" prints.
func readConfig(ctx context.Context, s *settings, t target, overrides []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.programTimeout)
	defer cancel()
	cmd := unattended(ctx, s.program, slices.Concat(s.configArgs(), []string{"-G", "-T"}, overrides, t.args())...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		why := cmp.Or(firstLine(stderr.String()), err.Error())
		if ctx.Err() != nil {
			why = "ssh did not finish"
		}
		return "", fail(transient, "cannot read the ssh configuration for %s: %s; check it with `ssh -G %s`",
			t.host, quoted(why), t.commandLine())
	}
	return string(out), nil
}

func parseOptions(text string) map[string][]string {
	options := map[string][]string{}
	for line := range strings.Lines(text) {
		if keyword, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), " "); ok {
			keyword = strings.ToLower(keyword)
			options[keyword] = append(options[keyword], value)
		}
	}
	return options
}

func defaultOptions(t target, localUser string) map[string][]string {
	return map[string][]string{
		"hostname":             {strings.ToLower(t.host)},
		"user":                 {cmp.Or(t.user, localUser)},
		"port":                 {cmp.Or(t.port, "22")},
		"identityfile":         {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"},
		"userknownhostsfile":   {"~/.ssh/known_hosts ~/.ssh/known_hosts2"},
		"globalknownhostsfile": {"/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"},
	}
}

// option returns keyword's value, or "" if it is unset or "none".
func (h *host) option(keyword string) string {
	if values := h.options[keyword]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

func (h *host) enabled(keyword string) bool {
	return h.option(keyword) == "yes" || h.option(keyword) == "true"
}

func (h *host) name() string { return h.target.host }

func (h *host) address() string { return net.JoinHostPort(h.option("hostname"), h.option("port")) }

func (h *host) network() string {
	switch h.option("addressfamily") {
	case "inet":
		return "tcp4"
	case "inet6":
		return "tcp6"
	}
	return "tcp"
}

func (h *host) connectTimeout(otherwise time.Duration) time.Duration {
	if seconds, err := strconv.Atoi(h.option("connecttimeout")); err == nil && seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return otherwise
}

func (h *host) allowsKeys() bool {
	if value := h.option("pubkeyauthentication"); value == "no" || value == "false" {
		return false
	}
	preferred := h.option("preferredauthentications")
	return preferred == "" || slices.Contains(strings.Split(preferred, ","), "publickey")
}

// agentSocket returns the agent's path, or "" for no agent. It reads the environment at each call.
func (h *host) agentSocket() string {
	values := h.options["identityagent"]
	switch {
	case len(values) == 0 || values[0] == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	case values[0] == "none":
		return ""
	case strings.HasPrefix(values[0], "$") && !strings.HasPrefix(values[0], "${"):
		return os.Getenv(values[0][1:])
	}
	return h.expandPath(values[0])
}

// paths returns the files of a keyword that is given once per file.
func (h *host) paths(keyword string) []string {
	var paths []string
	for _, value := range h.options[keyword] {
		if value != "none" {
			paths = append(paths, h.expandPath(value))
		}
	}
	return paths
}

// knownHostsFiles lists the user's files, then the system's. ssh prints each list unquoted on one
// line, so a word that does not begin like a path continues a name with a space in it.
func (h *host) knownHostsFiles() []string {
	var files []string
	for _, keyword := range []string{"userknownhostsfile", "globalknownhostsfile"} {
		for i, word := range strings.Fields(h.option(keyword)) {
			if i == 0 || strings.ContainsAny(word[:1], "/~%$") {
				files = append(files, word)
			} else {
				files[len(files)-1] += " " + word
			}
		}
	}
	for i, file := range files {
		files[i] = h.expandPath(file)
	}
	return files
}

func (h *host) expandPath(path string) string {
	first, _, _ := strings.Cut(path, "/")
	if first == "~" {
		return h.home + h.expandTokens(path[1:])
	}
	if name, ok := strings.CutPrefix(first, "~"); ok {
		if owner, err := user.Lookup(name); err == nil {
			return owner.HomeDir + h.expandTokens(path[len(first):])
		}
	}
	return h.expandTokens(path)
}

var tokenPattern = regexp.MustCompile(`%.|\$\{\w+\}`)

// expandTokens replaces ${NAME} and the tokens of ssh_config(5), which "ssh -G" leaves in some values.
func (h *host) expandTokens(text string) string {
	return tokenPattern.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '$' {
			return os.Getenv(token[2 : len(token)-1])
		}
		if value, told := h.tokens[token]; told {
			return value
		}
		localHost, _ := os.Hostname()
		switch token[1] {
		case '%':
			return "%"
		case 'C':
			return fmt.Sprintf("%x", sha1.Sum([]byte(h.expandTokens("%l%h%p%r"))))
		case 'd':
			return h.home
		case 'h':
			return h.option("hostname")
		case 'i':
			return strconv.Itoa(os.Getuid())
		case 'j':
			return h.option("proxyjump")
		case 'k':
			return cmp.Or(h.option("hostkeyalias"), h.name())
		case 'L':
			short, _, _ := strings.Cut(localHost, ".")
			return short
		case 'l':
			return localHost
		case 'n':
			return h.name()
		case 'p':
			return h.option("port")
		case 'r':
			return h.option("user")
		case 'u':
			return h.localUser
		}
		return token
	})
}
