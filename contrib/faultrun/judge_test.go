package main

import (
	"strings"
	"testing"
)

func TestTheJudgeSeesEachKindOfWrong(t *testing.T) {
	jobs := []job{{name: "a", home: "alpha", id: "1", exit: 3}, {name: "refused", home: "alpha"}}
	for wrong, spoil := range map[string]func(*evidence){
		"":    func(e *evidence) { e.ledger += "began a beta 7 1\n" },
		twice: func(e *evidence) { e.ledger += "began a beta 8 0\n" },
		lost: func(e *evidence) {
			e.ledger, e.rows, e.names = "", nil, map[string]bool{"a.todo": true, "a.junk": true}
		},
		filesLost: func(e *evidence) { e.files["a.result"] = "" },
		early:     func(e *evidence) { e.ledger += "early a\n" },
		misreports: func(e *evidence) {
			e.reports[[2]string{"alpha", "1"}] = report{State: "completed", ExitCode: new(0)}
		},
		orphaned:   func(e *evidence) { e.orphans = []string{"zeta:9"} },
		rowLost:    func(e *evidence) { delete(e.rows, "a") },
		rowDoubled: func(e *evidence) { e.rows["a"]++ },
		notRemoved: func(e *evidence) { e.names["a.junk"] = true },
		strays:     func(e *evidence) { e.names["table.rows.jobrace-beta-1"] = true },
	} {
		seen := evidence{
			ledger: "began a beta 7 0\nended a\n", files: map[string]string{"a.result": "a\n", "a.out": "a\n"},
			names: map[string]bool{"a.done": true}, rows: map[string]int{"a": 1},
			reports: map[[2]string]report{{"alpha", "1"}: {State: "failed", ExitCode: new(3)}},
		}
		spoil(&seen)
		err := judge(jobs, seen).err()
		if (err == nil) != (wrong == "") || err != nil && strings.TrimPrefix(err.Error(), "1 ") != wrong {
			t.Errorf("got %v, want %q", err, wrong)
		}
	}
}
