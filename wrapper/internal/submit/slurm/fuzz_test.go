package slurm

import "testing"

func FuzzLines(f *testing.F) {
	f.Add("note\nSubmitted batch job 7\nrest", uint(9))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		var lines lineSplitter
		var got []byte
		keep, at := func(line []byte) { got = append(got, line...) }, min(cut, uint(len(text)))
		lines.add([]byte(text[:at]), keep)
		lines.add([]byte(text[at:]), keep)
		if lines.flush(keep); string(got) != text {
			t.Errorf("%q was passed on as %q", text, got)
		}
	})
}
