package software

import (
	"context"
	"strings"
	"testing"
)

func TestAManagerThatDoesNotAnswerIsNotTakenToAgree(t *testing.T) {
	b := &Bundle{Home: t.TempDir() + "/.venv"}
	b.Names = []string{b.Home}
	j := Job{Names: func(word string) bool { return word == "uv" }, Code: func() string { return "uv run a" }}
	if why, _ := b.Unsettled(t.Context(), j, nil); why != "" {
		t.Errorf("without a project, %s", why)
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if why, tool := b.Unsettled(over, j, nil); tool != "uv" || !strings.Contains(why, "did not say in time") {
		t.Errorf("got %q of %q", why, tool)
	}
}
