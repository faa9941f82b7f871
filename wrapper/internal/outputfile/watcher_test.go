package outputfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"jobrace/shared/job"
)

func TestEachNewVersionOfAFileIsTold(t *testing.T) {
	for pattern, name := range map[job.Pattern]string{"%j.out": "7.out", "new/%j.out": "new/7.out", "%N.out": "n1.out", "%N/out": "n1/out"} {
		t.Run(string(pattern), func(t *testing.T) {
			t.Parallel()
			var w Watcher
			dir, told := t.TempDir(), make(chan time.Time, 10)
			w.Watch(t.Context(), job.Literal(dir)+"/"+pattern, "7", true, func(written time.Time) bool { told <- written; return true })
			name = filepath.Join(dir, name)
			for _, written := range []time.Time{time.Unix(100, 0), time.Unix(200, 0)} {
				time.Sleep(2 * urgentPause)
				draft := filepath.Join(t.TempDir(), "draft")
				for _, err := range []error{os.WriteFile(draft, nil, 0o600), os.Chtimes(draft, written, written), os.MkdirAll(filepath.Dir(name), 0o700), os.Rename(draft, name)} {
					if err != nil {
						t.Fatal(err)
					}
				}
				if got := <-told; !got.Equal(written) {
					t.Errorf("told of %v, want %v", got, written)
				}
			}
		})
	}
}

func TestMissingFilesCostOneLookWhileTheirFolderStaysTheSame(t *testing.T) {
	var w Watcher
	dir, f := t.TempDir(), &folder{watches: map[*watch]bool{}}
	for _, name := range []string{"a", "b", "c", "c"} {
		f.watches[&watch{name: filepath.Join(dir, name)}] = true
	}
	if first, second := w.look(dir, f, true), w.look(dir, f, true); first != 4 || second != 1 {
		t.Errorf("%d looks, and then %d", first, second)
	}
}
