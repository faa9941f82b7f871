package mirror

import (
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/wrapper/internal/stage/placement"
)

func TestALargeManifestGrowsByItsChangesAndOutlastsACut(t *testing.T) {
	folder := t.TempDir()
	open := func() *manifest {
		m := &(&Set{Manifests: folder}).mirror(Peer{}, placement.Prefix{}).manifest
		m.reload()
		return m
	}
	change := func(m *manifest, name string, size int64) {
		t.Helper()
		if m.put(name, record{Home: stamp{Kind: kindFile, Size: size}}); size == 0 {
			m.forget(name)
		}
		if err := m.save(); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(m.records, open().records); diff != "" {
			t.Fatal(diff)
		}
	}
	m := open()
	for i := range 2 * alwaysRewritten {
		m.put(fmt.Sprint(i), record{Made: 1})
	}
	change(m, "first", 1)
	whole := localEntry(m.file).inode
	change(m, "first", 2)
	change(m, "7", 0)
	if localEntry(m.file).inode != whole {
		t.Error("the file was written anew")
	}

	change(m, "cut", 1)
	if err := os.Truncate(m.file, localStamp(m.file).Size-2); err != nil {
		t.Fatal(err)
	}
	other := open()
	change(other, "other", 1)
	change(m, "last", 1)
	if _, found := m.records["cut"]; found || m.records["first"].Home.Size != 2 || m.records["other"].Home.Size != 1 {
		t.Error(m.records["cut"], m.records["first"], m.records["other"])
	}
}
