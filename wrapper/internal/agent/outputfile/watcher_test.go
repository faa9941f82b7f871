package outputfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"jobrace/shared/job"
)

func TestEachNewVersionOfAFileIsTold(t *testing.T) {
	for pattern, name := range map[job.Pattern]string{
		"%j.out":     "7.out",
		"new/%j.out": "new/7.out",
		"%N.out":     "n1.out",
		"%N/out":     "n1/out",
	} {
		t.Run(string(pattern), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testVersions(t, pattern, name) })
		})
	}
}

func testVersions(t *testing.T, pattern job.Pattern, name string) {
	var w Watcher
	// The clock stops when the test returns, and the watcher must have ended by then.
	defer time.Sleep(time.Minute)
	dir, told := t.TempDir(), make(chan time.Time, 10)
	tell := func(written time.Time) bool { told <- written; return true }
	stop := w.Watch(job.Literal(dir)+"/"+pattern, "7", true, tell)
	defer stop()
	name = filepath.Join(dir, name)
	for _, written := range []time.Time{time.Unix(100, 0), time.Unix(200, 0)} {
		time.Sleep(2 * urgentPause)
		draft := filepath.Join(t.TempDir(), "draft")
		err := errors.Join(
			os.WriteFile(draft, nil, 0o600),
			os.Chtimes(draft, written, written),
			os.MkdirAll(filepath.Dir(name), 0o700),
			os.Rename(draft, name),
		)
		if err != nil {
			t.Fatal(err)
		}
		select {
		case got := <-told:
			if !got.Equal(written) {
				t.Errorf("told of %v, want %v", got, written)
			}
		case <-time.After(time.Minute):
			t.Fatalf("never told of %v", written)
		}
	}
}

func TestMissingFilesCostOneLookWhileTheirFolderStaysTheSame(t *testing.T) {
	// On a real clock, the folder could settle between the two looks.
	synctest.Test(t, func(t *testing.T) {
		var w Watcher
		dir, f := t.TempDir(), &folder{watches: map[*watch]bool{}}
		for _, name := range []string{"a", "b", "c", "c"} {
			f.watches[&watch{name: filepath.Join(dir, name)}] = true
		}
		if first, second := w.look(dir, f, true), w.look(dir, f, true); first != 4 || second != 1 {
			t.Errorf("%d looks, and then %d", first, second)
		}
	})
}
