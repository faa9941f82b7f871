package remote

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestALongComplaintKeepsItsCauseAtEitherEnd(t *testing.T) {
	const cause = "Error: no schedd answers"
	advice := strings.Repeat("Vérifiez la configuration.\n\n", 100)
	for _, said := range []string{cause + "\n" + advice, advice + cause + "\n"} {
		got := Result{Stderr: []byte(said), Status: 1}.Complaint()
		if !strings.Contains(got, cause) || len(got) > 700 || strings.Contains(got, "\n") || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
	}
}
