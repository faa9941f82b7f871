package shell

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func FuzzQuote(f *testing.F) {
	f.Add("it's $(x) `y` ~ *", "")
	f.Fuzz(func(t *testing.T, a, b string) {
		// This parser, unlike a shell, takes only UTF-8 and drops carriage returns.
		if !utf8.ValidString(a+" "+b) || strings.ContainsAny(a+b, "\x00\r") {
			return
		}
		var words []*syntax.Word
		for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(Join(a, b))) {
			if err != nil {
				t.Fatal(err)
			}
			words = append(words, word)
		}
		if got, err := expand.Fields(nil, words...); err != nil || !slices.Equal(got, []string{a, b}) {
			t.Errorf("%s is %q, %v", Join(a, b), got, err)
		}
	})
}
