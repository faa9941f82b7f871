package mirror

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoFileIsMoreReadableOnThePeer(t *testing.T) {
	for name, c := range map[string]struct {
		atHome, there string
		want          uint32
		refused       bool
	}{
		"a new folder":               {":", ":", 0o700, false},
		"an open one stays open":     {"chmod 644 sub/x", "mkdir -m 755 p", 0o755, false},
		"closed above at home":       {"chmod 700 ..", "mkdir -m 755 p", 0o700, false},
		"closed above there too":     {"chmod 700 ..", "mkdir -m 755 p; chmod 700 .", 0o755, false},
		"the same group on each":     {"chmod 750 .", "mkdir -m 750 p", 0o750, false},
		"one that a group works in":  {"chmod 700 .", "mkdir -m 2775 p", 0o775, true},
		"for the group, not for all": {"chmod 750 .", "mkdir -m 755 p", 0o700, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"sub/x": "1"})
			around := filepath.Dir(p.There)
			p.do(p.Home, "chmod 755 ../.. ../../..; "+c.atHome)
			p.check(os.Mkdir(around, 0o755))
			p.do(around, c.there)
			err := p.trySend(Limits{})
			refused := errors.As(err, &RefusedError{}) && strings.Contains(err.Error(), "chmod go=")
			if refused != c.refused || err != nil && !refused {
				t.Error(err)
			}
			if mode := localEntry(p.There).mode; mode != c.want || c.refused && localStamp(p.There+"/sub").exists() {
				t.Errorf("the folder has mode %o", mode)
			}
		})
	}
}

func TestAFolderThatIsClosedAtHomeIsClosedOnThePeer(t *testing.T) {
	p := newPair(t, files{"sub/x": "1"})
	p.send()
	p.do(p.Home, "chmod 700 sub")
	p.send()
	if mode := localEntry(p.There + "/sub").mode; mode != 0o700 {
		t.Errorf("mode %o", mode)
	}
}

func TestASingleFileFromAClosedFolderIsItsOwnersAlone(t *testing.T) {
	p := newPair(t, files{"x": "1"})
	p.write(p.There, nil)
	p.do(p.Home, "chmod 755 ../.. ../../..; chmod 700 .")
	p.Home, p.There = p.Home+"/x", p.There+"/x"
	p.send()
	file, folder := localEntry(p.There).mode, localEntry(filepath.Dir(p.There)).mode
	if file != 0o600 || folder != 0o755 {
		t.Errorf("modes %o and %o", file, folder)
	}
}
