package placement

import (
	"strings"
	"testing"
)

func FuzzRewrite(f *testing.F) {
	f.Add("-I/home/a host:/home/a ${X:-/home/a/b}")
	f.Fuzz(func(t *testing.T, text string) {
		p := Placement{Prefixes: []Prefix{{Home: "/home/a", There: "/THERE"}}}
		if got, _ := p.Rewrite(text); !strings.Contains(text, "THERE") && strings.ReplaceAll(got, "/THERE", "/home/a") != text {
			t.Errorf("%q became %q", text, got)
		}
	})
}
