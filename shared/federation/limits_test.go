package federation

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestClustersAndVariantsAreCountedTogether(t *testing.T) {
	text := "clusters:\n  a: {scheduler: slurm, variants: [" + strings.Repeat("[], ", maxSiblings-2) +
		"[]]}\n  b: {scheduler: slurm}\n"
	mustParse(t, text)
	assertMistake(t, text+"  c: {scheduler: slurm}\n", 4, "more than 500 clusters, with each variant counted as one")
}

func TestAFileThatNeverEndsIsRefused(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{pipe: "a pipe that nothing writes to", "/dev/zero": "larger than 1 MiB"} {
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", path, err, want)
		}
	}
}

func TestAHugeWordGetsNoSuggestion(t *testing.T) {
	word := strings.Repeat("a", 400_000)
	if got := Suggest(word+"b", []string{word}); got != "" {
		t.Errorf("a word of %d letters was suggested", len(got))
	}
}
