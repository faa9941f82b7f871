package federation

import (
	"strconv"
	"testing"
)

func FuzzSize(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		fed, err := Parse("f", []byte("max_send: "+strconv.Quote(text)))
		if err == nil && (fed.MaxSend < 1 || fed.MaxSend > 1<<60) {
			t.Errorf("%q is %d bytes", text, fed.MaxSend)
		}
	})
}
