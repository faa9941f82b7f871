package store

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"jobrace/shared/gate"
)

func TestACallIsTakenOnceAndKeepsItsFirstStatus(t *testing.T) {
	c := Call{filepath.Join(t.TempDir(), "call.a")}
	if err := c.Make(); err != nil {
		t.Fatal(err)
	}
	var takers atomic.Int32
	var keepers sync.WaitGroup
	for range 8 {
		keepers.Go(func() {
			if isOurs, _ := c.Take(t.Context()); isOurs {
				takers.Add(1)
			}
		})
	}
	keepers.Wait()
	c.Clear()
	if err := c.Refuse(gate.Answer{Status: 1}); err != nil || takers.Load() != 1 || c.Facts().Done {
		t.Fatalf("%d keepers took it, and after a refusal it is %+v: %v", takers.Load(), c.Facts(), err)
	}
	_, _, _ = os.WriteFile(c.File("stdout"), []byte("7\n"), 0o600), c.End(CutOff), c.End(0)
	if got, err := c.Result(); got.Status != CutOff || string(got.Stdout) != "7\n" {
		t.Errorf("the result is %+v, %v", got, err)
	}
	c.Clear()
	if isOurs, _ := c.Take(t.Context()); isOurs || exists(c.File("")) {
		t.Error("a call that was cleared has its files, or can be taken again")
	}
}
