package store

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"jobrace/wrapper/internal/race"
)

func FuzzFiles(f *testing.F) {
	r := Store{f.TempDir()}.Race("7-a")
	if err := os.MkdirAll(r.file(""), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Add(`{"version":1,"home":{"cluster":"a"},"federation":{"clusters":[{"name":"a"}]},"job":{"array":{"indices":"1-3"}},"lanes":[{"cluster":"a"}]}`, `{"version":2,"home":{"cluster":"a"},"lanes":[{"cluster":"a"}]}`, "0 7 /spool/a")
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
		r.store.StandIns(nil, time.Time{})
		if claim, err := race.ParseClaim(link); err == nil && (claim.Lane == race.AtHome) != (link == "home") {
			t.Errorf("%q is the claim %+v", link, claim)
		}
	})
}
