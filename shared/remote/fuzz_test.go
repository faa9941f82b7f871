package remote

import (
	"bufio"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzFraming(f *testing.F) {
	f.Add("output with MAR", uint8(255))
	f.Fuzz(func(t *testing.T, output string, exit uint8) {
		const mark = "MARK1234"
		if strings.Contains(output, mark) {
			return
		}
		status := strconv.Itoa(int(exit))
		var got strings.Builder
		rest, err := copyToMark(&got,
			bufio.NewReaderSize(iotest.HalfReader(strings.NewReader(output+mark+status+"\n")), 16), []byte(mark))
		if err != nil || got.String() != output || rest != status {
			t.Errorf("%q, %q, %v", got.String(), rest, err)
		}
	})
}
