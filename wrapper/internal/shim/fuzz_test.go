package shim

import (
	"slices"
	"strings"
	"testing"
)

func FuzzReplyAndOrder(f *testing.F) {
	f.Add("note\nSubmitted batch job 7\nrest", uint(9))
	f.Add("JobId=7_[1,2] TimeLimit=5", uint(0))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		var lines lineSplitter
		var got []byte
		keep, at := func(line []byte) { got = append(got, line...) }, min(cut, uint(len(text)))
		lines.add([]byte(text[:at]), keep)
		lines.add([]byte(text[at:]), keep)
		if lines.flush(keep); string(got) != text {
			t.Errorf("%q was passed on as %q", text, got)
		}
		for _, verb := range []string{"update", "hold"} {
			if order := readOrder(verb, strings.Fields(text)); slices.ContainsFunc(order.targets, func(id string) bool { return !strings.Contains(text, id) }) {
				t.Errorf("%q names %q", text, order.targets)
			}
		}
	})
}
