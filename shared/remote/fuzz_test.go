package remote

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzFraming(f *testing.F) {
	f.Add("output with MAR", "0")
	f.Fuzz(func(t *testing.T, output, status string) {
		const mark = "MARK1234"
		if strings.Contains(output, mark) || strings.Contains(status, "\n") {
			return
		}
		var got strings.Builder
		rest, err := copyToMark(&got, bufio.NewReaderSize(iotest.HalfReader(strings.NewReader(output+mark+status+"\n")), 16), []byte(mark))
		if err != nil || got.String() != output || rest != strings.TrimSpace(status) {
			t.Errorf("%q, %q, %v", got.String(), rest, err)
		}
	})
}
