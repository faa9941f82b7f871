package mirror

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzListingAndManifest(f *testing.F) {
	file := filepath.Join(f.TempDir(), "manifest")
	f.Add("./a\x00f\x001\x001.5\x00644\x00\x00f\x002\x00./../b\x00l\x001\x001\x00777\x00/\x00d\x002\x00")
	f.Add(`{"version":1,"files":{"\"../a\"":{},"\"b\"":{}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, records := readManifest(file)
		listed := maps.Keys(new(exchange).parseListing(text))
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(records)), listed) {
			if !filepath.IsLocal(name) {
				t.Errorf("%q is outside the folder", name)
			}
		}
	})
}

func FuzzUnpack(f *testing.F) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	link, file := &tar.Header{Name: "./a", Typeflag: tar.TypeSymlink, Linkname: ".."}, &tar.Header{Name: "./a"}
	if err := errors.Join(w.WriteHeader(link), w.WriteHeader(file), w.Close()); err != nil {
		f.Fatal(err)
	}
	f.Add(archive.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		into := fetch{exchange: &exchange{progress: unwatched{}}, changes: listing{"a": {}}}
		_ = into.unpack(bytes.NewReader(data), map[string]string{"a": dir + "/0"})
		made, _ := os.ReadDir(dir)
		if len(made) > 1 ||
			len(made) == 1 && (localStamp(dir+"/0").Kind != kindFile || localStamp(dir+"/0").Size != 0) {
			t.Errorf("the archive made %v", made)
		}
	})
}

func FuzzStreamNote(f *testing.F) {
	home := filepath.Join(f.TempDir(), "out")
	if err := os.WriteFile(home, []byte("output"), 0o600); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(`{"from":2,"at":1,"size":2}`))
	f.Add([]byte(`{"from":-1,"size":-1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		n := parseNote(data)
		if landed := readAt(home, n.At, n.Size); n.From < 0 || cap(landed) > streamPiece {
			t.Errorf("%q is %+v", data, n)
		}
	})
}
