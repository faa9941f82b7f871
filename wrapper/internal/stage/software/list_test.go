package software

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Stored digests depend on the order, which is that of a plain walk.
func TestABundleIsListedAsAWalkWouldFindIt(t *testing.T) {
	r := newTrial(t, `mkdir -p e/{a,a-b,a.b,B,pkgs}/{1..9}/{x,y}; touch e/{a,a.b,pkgs}/{1..9}/{f,y/g}
echo text >e/a0; chmod 751 e/a0; ln -s a e/link; mkfifo e/a/pipe`)
	b := &Bundle{Kind: Conda, Home: r.home + "/e"}
	var want []string
	_ = filepath.WalkDir(b.Home, func(full string, _ fs.DirEntry, _ error) error {
		name, inside := strings.CutPrefix(full, b.Home+"/")
		if inside && !strings.HasPrefix(name, "pkgs") && name != "a/pipe" {
			want = append(want, name)
		}
		return nil
	})
	files, err := b.list(len(want))
	if !slices.EqualFunc(files, want, func(f file, name string) bool { return f.Name == name }) {
		t.Fatalf("got %v, %v; want %q", files, err, want)
	}
	text, link := files[slices.Index(want, "a0")], files[slices.Index(want, "link")]
	if text.Mode != 0o751 || text.Size != 5 || text.MTime == 0 || link.Mode != fs.ModeSymlink || link.Target != "a" {
		t.Errorf("a file is %+v, and a link %+v", text, link)
	}
	if _, err := b.list(len(want) - 1); err == nil {
		t.Error("a bundle with one file too many was listed")
	}
}

func TestEachChangeToABundleChangesItsDigest(t *testing.T) {
	r := newTrial(t, "mkdir -p e/lib; echo 1 >e/lib/a; ln -s a e/lib/link")
	var seen []string
	for _, change := range []string{":", "echo 22 >a", "mv a b", "chmod +x b", "ln -sf b link", "mkdir c", "rm b"} {
		r.do(r.home+"/e/lib", change)
		b := &Bundle{Kind: Installation, Home: r.home + "/e"}
		if err := r.set.Read(t.Context(), b); err != nil || slices.Contains(seen, b.Digest()) {
			t.Fatalf("%q went unnoticed: %v", change, err)
		}
		seen = append(seen, b.Digest())
	}
}
