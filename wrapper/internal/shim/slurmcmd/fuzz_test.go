package slurmcmd

import (
	"slices"
	"strings"
	"testing"
)

func FuzzOrder(f *testing.F) {
	f.Add("JobId=7_[1,2] TimeLimit=5")
	f.Fuzz(func(t *testing.T, text string) {
		for _, verb := range []string{"update", "hold"} {
			order := readOrder(verb, strings.Fields(text))
			if slices.ContainsFunc(order.targets, func(id string) bool { return !strings.Contains(text, id) }) {
				t.Errorf("%q names %q", text, order.targets)
			}
		}
	})
}
