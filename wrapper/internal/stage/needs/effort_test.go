package needs

import (
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestAScriptThatStandsForEndlessWorkIsReadInPart(t *testing.T) {
	root, repeat := smallMachine(t), strings.Repeat
	for name, rest := range map[string]string{
		"recursion": "f() { " + repeat("f; ", 1000) + "}; f",
		"doubling":  "x=/a\n" + repeat("x=$x$x\n", 100) + "cat $x",
		"chain":     repeat("true && ", 3000) + "true",
		"nesting":   repeat("( ", 200_000),
		"payload":   "exit\n" + repeat("'\"(", 1_000_000),
		"length":    repeat(": "+repeat("x", 1000)+"\n", 1000) + "module load unseen",
	} {
		s := Scan{
			Job:     job.Job{Script: []byte("#!/bin/sh\nmodule load first\n" + rest), Dir: root},
			Travels: func(string) bool { return false },
		}
		t.Run(name, func(t *testing.T) {
			if steps := s.Find().Steps; len(steps) != 1 || steps[0].Name != "first" {
				t.Errorf("the steps are %v", steps)
			}
		})
	}
}
