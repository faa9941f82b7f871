package job

import (
	"strings"
	"testing"
)

func TestInterleavedRangesAreNotTakenApartWithoutEnd(t *testing.T) {
	for _, text := range []string{"0-1000000000:2,1-1000000000:2", strings.Repeat("0-4000000:2,", 1000) + "1"} {
		if _, err := ParseIndices(text); err == nil || !strings.Contains(err.Error(), "more than 4194304") {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}
