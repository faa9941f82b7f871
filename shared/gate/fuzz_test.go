package gate

import (
	"strings"
	"testing"
)

func FuzzLinks(f *testing.F) {
	f.Add("/a/start\x00began\x001700000000.5\x00/a/node\x00../n\x001\x00/a/exit.0\x003\x002\x00")
	f.Fuzz(func(t *testing.T, listing string) {
		for _, s := range parseLinks([]byte(listing)) {
			if strings.Contains(s.Node, "/") || s.Node == ".." || s.Runs < 0 ||
				s.Runs > 0 && !strings.Contains(listing, "exit.") {
				t.Errorf("%q gave %+v", listing, s)
			}
		}
	})
}
