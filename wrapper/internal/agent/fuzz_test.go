package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/wrapper/internal/store"
)

func FuzzEventLog(f *testing.F) {
	const mark = "005 (7."
	f.Add("000 (7.0) submitted\n...\n005 (7.0) ended\n...", uint(27))
	file := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		eventLog, marked := store.EventLog{File: file, Marks: []string{mark}}, false
		for _, written := range []string{text[:min(cut, uint(len(text)))], text} {
			if err := os.WriteFile(file, []byte(written), 0o600); err != nil {
				t.Fatal(err)
			}
			marked = readOn(&eventLog) || marked
		}
		whole := text[:strings.LastIndexByte(text, '\n')+1]
		if eventLog.From != int64(len(whole)) || marked != strings.Contains("\n"+whole, "\n"+mark) {
			t.Errorf("%q was read up to %d, and marked is %t", text, eventLog.From, marked)
		}
	})
}
