package remote

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAnAnswerIsHeldOnlyUpToItsLimit(t *testing.T) {
	pool := NewLocalPool(os.Environ())
	defer pool.Close()
	_, err := Text(t.Context(), pool, fmt.Sprint("head -c ", maxBufferedStdout+1, " /dev/zero"))
	if err == nil || !strings.Contains(err.Error(), "longer than 256 MiB") {
		t.Errorf("past the limit: %v", err)
	}
	if text, err := Text(t.Context(), pool, "echo next"); text != "next\n" || err != nil {
		t.Errorf("the next command gives %q, %v", text, err)
	}
}
