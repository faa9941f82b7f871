package mirror

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTooLargeAnIgnoreFileStopsASend(t *testing.T) {
	p := newPair(t, files{"secret": "1"})
	for _, padding := range []string{strings.Repeat("\n", maxIgnoreLines), strings.Repeat("#", maxIgnoreSize)} {
		p.write(p.Home, files{IgnoreFile: "secret\n" + padding})
		err := p.trySend(Limits{})
		if !errors.As(err, &RefusedError{}) || !strings.Contains(err.Error(), "more than 10000 lines or 1 MiB") {
			t.Errorf("the send gave %v", err)
		}
	}
	if localStamp(filepath.Join(p.There, "secret")).exists() {
		t.Error("an ignored file was sent")
	}
}

func TestAnIgnoreFileThatIsAPipeIsNotAwaited(t *testing.T) {
	p := newPair(t, files{"x": "1"})
	p.check(syscall.Mkfifo(filepath.Join(p.Home, IgnoreFile), 0o600))
	p.send()
	p.expect(p.There, files{"x": "1"})
}
