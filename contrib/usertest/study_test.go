package usertest

import (
	"strings"
	"testing"
)

func TestTheStudyTakesLogsByPathAndNamesMistakes(t *testing.T) {
	u := newUser(t, twoBoxes)
	// Two jobs of an hour come at once to the one CPU of busy. That of idle is free after a second.
	u.run(`job() { echo "1 0 0 $1 1 -1 -1 1 3600 -1 1 1 1 -1 -1 -1 -1 -1"; }
		{ job 3600; job 3600; } >busy.swf; job 1 | gzip >idle.swf.gz; echo '1 2 3' >cut.swf`)
	table := u.run("jobrace study --cpus 1,1 --shares 100 busy.swf idle.swf.gz | tr -s ' '")
	for _, want := range []string{"0% home alone - - 20.0 min 1.00", "100% jobrace 2.0 s 0.00", "100% busy.swf 3.0 s"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
	u.expect("jobrace study --json --max-queued 7 <busy.swf", `"max_queued": 7`)
	for arguments, want := range map[string]string{
		"missing.swf":                    "missing.swf: no such file",
		"cut.swf":                        "cut.swf:1: ",
		"busy.swf --shares 150":          "--shares must be from 1 to 100, and not 150",
		"busy.swf --head-start=-1s":      "must be from 0s",
		"busy.swf --cpus 1,2":            "one size for each log",
		"busy.swf idle.swf.gz --peers 3": "from one log",
	} {
		if r := u.try("jobrace study " + arguments); r.status != 1 || !strings.Contains(r.stderr, want) {
			t.Errorf("%s: %+v, want %q", arguments, r, want)
		}
	}
}
