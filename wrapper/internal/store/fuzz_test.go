package store

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"jobrace/wrapper/internal/race"
)

func FuzzFiles(f *testing.F) {
	r := Store{f.TempDir()}.Race("7-a")
	if err := os.MkdirAll(r.file(""), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Add(
		`{"version":1,"home":{"cluster":"a"},"federation":{"clusters":[{"name":"a"}]},`+
			`"job":{"array":{"indices":"1-3"}},"lanes":[{"cluster":"a"}]}`,
		`{"version":2,"home":{"cluster":"a"},"lanes":[{"cluster":"a"}]}`,
		"0 7 /spool/a",
	)
	f.Add("{", "1 2 {}", "home")
	f.Fuzz(func(t *testing.T, record, state, link string) {
		for name, text := range map[string]string{"record.json": record, "state.json": state, "tasks": state} {
			if err := os.WriteFile(r.file(name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := r.Summary(); err == nil && (!json.Valid([]byte(record)) || !json.Valid([]byte(state))) {
			t.Error("damage went unnoticed")
		}
		r.store.PeerJobs(nil, time.Time{})
		if claim, err := race.ParseClaim(link); err == nil && (claim.Target == race.AtHome) != (link == "home") {
			t.Errorf("%q is the claim %+v", link, claim)
		}
	})
}

func FuzzLeaseRestAndGauge(f *testing.F) {
	s := Store{f.TempDir()}
	r := s.Race("7-a")
	f.Add("node 12 /run/x y")
	f.Add(`{"jobs":["1","2"],"last":"2100-01-01T00:00:00Z","rest":-5}`)
	f.Add("900 100")
	f.Fuzz(func(t *testing.T, text string) {
		err := errors.Join(
			s.put("rest", "b", text),
			s.put("disabled", "c", text),
			s.put("races/7-a", "copying.b", text),
			s.put("lease", "beat", ""),
		)
		if err != nil {
			t.Fatal(err)
		}
		_ = os.Remove(s.lease(1))
		_ = os.Symlink(text, s.lease(1)) // Not every text can be a link's.
		if holder, alive := s.findAgent(false); alive && !strings.HasPrefix(text, holder.Host+" ") {
			t.Errorf("%q names %+v", text, holder)
		}
		now := time.Now()
		s.Absence("b", false, now)
		failure := Run{Cluster: "b", ID: "new", Kind: "k", Failed: true}
		err = errors.Join(s.NoteRun(failure, now), s.Enable("b"), s.Enable("c"))
		if err != nil || s.Absence("b", false, now)+s.Absence("c", false, now) != "" {
			t.Errorf("after %q, clusters cannot be enabled: %v", text, err)
		}
		summary := race.Summary{State: race.Fetching, Siblings: []race.Sibling{{Cluster: "b"}}}
		r.addCopies(summary)
		if c := summary.Siblings[0].Copy; c != nil && (c.Done < 0 || c.Done > c.Total || c.Total == 0) {
			t.Errorf("%q shows %+v", text, *c)
		}
	})
}
