package sbatch

import (
	"fmt"
	"strings"
	"testing"
)

func TestSendAndFetchLinesAreReadAsTheyAreTyped(t *testing.T) {
	for lines, want := range map[string]string{
		"#JOBRACE send a ~/b\n#JOBRACE fetch $S/c\n#JOBRACE send d": `["a" "~/b" "d"] ["$S/c"]`,
		"#JOBRACE send 'a b' \"c#\" d\\ e '' f # and g\r":           `["a b" "c#" "d e" "f"] []`,
		"#JOBRACE\tfetch a, b , c\r":                                `[] ["a" "b" "c"]`,
		"  # jobrace: Send: a\n#JOBRACE --fetch=b":                  `["a"] ["b"]`,
		"set -e\n#JOBRACE\u00a0send\u00a0off":                       `["off"] []`,
		"##JOBRACE send a\n# jobrace sends b\njobrace send c":       `[] []`,
	} {
		r := Resolve(ParseArgs(nil), []byte("#!/bin/sh\n#JOBRACE beta\n"+lines+"\ntrue\n"), Caller{})
		got := fmt.Sprintf("%q %q", r.Listed.Send, r.Listed.Fetch)
		if got != want || r.Listed.Mistake != nil || r.Race != "beta" {
			t.Errorf("%q gives %s, %v and the clusters %q; want %s", lines, got, r.Listed.Mistake, r.Race, want)
		}
	}
}

func TestAMistakeInASendLineNamesIt(t *testing.T) {
	for line, want := range map[string]string{
		"#JOBRACE send # later":                      "send: it names no path",
		"#JOBRACE fetch ada's":                       "fetch: a directive has an unmatched quote",
		"#JOBRACE send" + strings.Repeat(" a", 1001): "send: the script lists more than 1000 paths",
	} {
		got := listedIn("#!/bin/sh\n" + line + "\n").Mistake
		if fmt.Sprint(got) != "line 2 of the script, #JOBRACE "+want {
			t.Errorf("%.30q: %v", line, got)
		}
	}
}
