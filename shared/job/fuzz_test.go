package job

import (
	"testing"
)

func FuzzIndices(f *testing.F) {
	f.Add("1-9:2,20,3-5", 3)
	f.Add("0-999999999:2,1-999999999:2", 0)
	f.Fuzz(func(t *testing.T, text string, i int) {
		s, err := ParseIndices(text)
		if err != nil || s.Len() > 10_000 {
			return
		}
		if again, err := ParseIndices(s.String()); err != nil || again.Len() != s.Len() || again.Has(i) != s.Has(i) {
			t.Errorf("%q is %s, and then %s, %v", text, s, again, err)
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add("out-%8j-%N-%%")
	f.Fuzz(func(t *testing.T, name string) {
		if got := Literal(name).Expand("1", "n"); got != name {
			t.Errorf("%q became %q", name, got)
		}
	})
}
