package smallfile

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestOnlyASmallOrdinaryFileIsRead(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(os.WriteFile(dir+"/file", []byte("1234"), 0o600), syscall.Mkfifo(dir+"/pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := Read(dir+"/file", 4); string(data) != "1234" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if data, err := Read(dir+"/file", 3); data != nil || !errors.As(err, &TooLargeError{}) {
		t.Errorf("past the limit: %q, %v", data, err)
	}
	for _, name := range []string{dir, dir + "/pipe", "/dev/zero", dir + "/missing"} {
		if data, err := Read(name, 4); data != nil || err == nil {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
}
