package stage

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAHomeHookRunsOnceAndSaysHowItEnded(t *testing.T) {
	for lines, want := range map[string]string{
		"true":                         "",
		"echo no login >&2; false; :":  "failed with exit status 1: no login",
		"echo stuck; sleep 1000; true": "was stopped after 2s: stuck",
	} {
		dir := t.TempDir()
		hook := homeHook{
			lines: "echo ran >>ledger\n" + lines, dir: dir, notes: filepath.Join(dir, "notes"),
			patience: 2 * time.Second,
		}
		// The first agent goes away as soon as the hook has begun.
		first, stop := context.WithCancel(t.Context())
		go func() {
			for !exists(hook.notes) {
				time.Sleep(time.Millisecond)
			}
			stop()
		}()
		hook.run(first)
		for range 2 {
			if got := hook.run(t.Context()); got != want {
				t.Errorf("%s: got %q, want %q", lines, got, want)
			}
		}
		if ledger, _ := os.ReadFile(filepath.Join(dir, "ledger")); string(ledger) != "ran\n" {
			t.Errorf("%s: the ledger is %q", lines, ledger)
		}
	}
}
