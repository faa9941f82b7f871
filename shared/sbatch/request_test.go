package sbatch

import (
	"strings"
	"testing"
)

func TestAnOptionOfHomeIsToldFromOtherCauses(t *testing.T) {
	for args, want := range map[string]bool{
		"--reservation=a":                true,
		"--reservation=a --output=%S":    false,
		"--reservation=a --unheard-of":   false,
		"--reservation=a --comment=\xff": false,
	} {
		request := Resolve(ParseArgs(strings.Split(args, " ")), []byte("#!/bin/sh\n"), Caller{Dir: "/work"})
		if request.StaysHome == "" || request.OptionOfHome != want {
			t.Errorf("%q: %q, %t", args, request.StaysHome, request.OptionOfHome)
		}
	}
}
