package race

import (
	"strings"
	"testing"
)

func TestEachReasonGetsItsCodeBackFromItsWords(t *testing.T) {
	for _, r := range reasons {
		want := r.about([]string{"alpha", "100%s sure"}[:strings.Count(r.text, "%s")]...)
		s := State{Attempts: []Attempt{{Withdrawn: want.text}, {}}}
		s.AddCodes()
		if s.Attempts[0].WithdrawnFor != r.code || s.Attempts[1].WithdrawnFor != "" {
			t.Errorf("%q got the code %q, want %q", want.text, s.Attempts[0].WithdrawnFor, r.code)
		}
	}
}
