package sshlink

import (
	"strings"
	"testing"
)

func FuzzTargetAndConfiguration(f *testing.F) {
	f.Add("ada@[fe80::1%eth0]:22", "hostname b\nuserknownhostsfile ~/a b /%h\nNo RSA host key is known for b")
	f.Fuzz(func(t *testing.T, text, said string) {
		parsed, err := parseTarget(text)
		if err != nil {
			return
		}
		if strings.HasPrefix(parsed.host, "-") || strings.HasPrefix(parsed.user, "-") ||
			strings.ContainsAny(parsed.user+parsed.host, " \n;$`'\"|&") {
			t.Errorf("%+v was accepted", parsed)
		}
		h := &host{target: parsed, options: parseOptions(said)}
		if len(h.knownHostsFiles()) > len(said) || explainProgramFailure(route{h}, said).Error() == "" {
			t.Errorf("%q was misread", said)
		}
	})
}
