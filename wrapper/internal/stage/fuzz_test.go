package stage

import (
	"errors"
	"io"
	"path"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/store"
)

func FuzzAnswers(f *testing.F) {
	f.Add("/a\x0012 3.5\x00", "~/$SCRATCH/x")
	f.Add("1\n", "${}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, configured string) {
		all := New(store.Store{Dir: dir}, dir, io.Discard)
		defer all.Close()
		s := all.of(site.NewSite(all.Sites, site.Identity{Name: "beta", SSH: "beta"}, backendtest.Answer(text), nil))
		folder, err := s.Expand(t.Context(), configured)
		if err == nil && (!path.IsAbs(folder) || path.Clean(folder) != folder) {
			t.Errorf("%q is the folder %q", configured, folder)
		}
		present, _ := s.lookUp(t.Context(), []string{"/a"})
		if present["/a"] != strings.Contains("\x00"+text+"\x00", "\x00/a\x00") {
			t.Errorf("%q lists %v", text, present)
		}
		versions, _ := s.outputVersions(t.Context(), nil)
		for name, version := range versions {
			if !strings.Contains(text, name+"\x00"+version+"\x00") {
				t.Errorf("%q gives %q the version %q", text, name, version)
			}
		}
		steps := []needs.Step{{Name: "gcc", Need: needs.Module}, {Name: "env", Need: needs.Environment}}
		plan := Plan{Entry: Entry{Cluster: s}, found: &needs.Requirements{Steps: steps}}
		plan.Footprint = &footprint.Footprint{}
		if err := plan.checkSoftware(t.Context()); errors.Is(err, backend.ErrRefused) != (text != "") {
			t.Errorf("%q means %v", text, err)
		}
	})
}
