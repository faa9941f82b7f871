package setup

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
)

func TestAConfigurationThatIncludesItselfOrAPipeEnds(t *testing.T) {
	home := t.TempDir()
	err := errors.Join(os.Mkdir(home+"/.ssh", 0o700), syscall.Mkfifo(home+"/.ssh/pipe", 0o600),
		os.WriteFile(home+"/.ssh/config", []byte("Include * * * * * * /dev/zero\nHost beta\n"), 0o600))
	if hosts := ConfiguredHosts(home); err != nil || !slices.Equal(hosts, []string{"beta"}) {
		t.Errorf("%q, %v", hosts, err)
	}
}
