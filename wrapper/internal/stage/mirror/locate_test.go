package mirror

import (
	"path/filepath"
	"testing"
)

func TestAFolderIsFoundUnderItsNewName(t *testing.T) {
	for moves, want := range map[string]string{
		":":                                  "a/p",
		"mv a/p a/q; mkdir a/p":              "a/q",
		"mv a/p a/q; cp -a a/q a/p":          "a/q",
		"mv a b":                             "b/p",
		"mkdir -p old/12; mv a/p old/12/run": "old/12/run",
		"cp -a a/p x; rm -r a/p; mv x a/p":   "a/p",
		"rm -r a/p":                          "",
		"rm -r a/p; mkdir a/p a/other":       "",
		"mkdir .trash; mv a/p .trash":        "",
	} {
		t.Run(moves, func(t *testing.T) {
			p := newPair(t, nil)
			p.Home = p.set.UserHome + "/a/p"
			p.write(p.Home, files{"job.sh": "1"})
			p.ID = Identify(p.Home)
			p.send()
			if p.do(p.set.UserHome, moves); want != "" {
				want = filepath.Join(p.set.UserHome, want)
			}
			if got := p.set.Locate(p.peer, p.Folder); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
