package relay

import (
	"strings"
	"testing"
)

func TestAnAnswerIsHeldOnlyUpToItsLimit(t *testing.T) {
	held := answer{limit: 1 << 20}
	_, atLimit := held.Write(make([]byte, 1<<20))
	_, err := held.Write([]byte{0})
	if atLimit != nil || err == nil || !strings.Contains(err.Error(), "longer than 1 MiB") {
		t.Errorf("at the limit: %v; past it: %v", atLimit, err)
	}
}
