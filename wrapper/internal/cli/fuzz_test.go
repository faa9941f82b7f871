package cli

import (
	"testing"
)

func FuzzSpan(f *testing.F) {
	f.Add("3d12h")
	f.Add("9999d2562047h")
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := parseSpan("--for", text); (err == nil) != (span > 0) {
			t.Errorf("%q is %s, %v", text, span, err)
		}
	})
}
