package condor

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestADescriptionPastALimitIsLeftToTheRealCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.WriteFile("self", []byte(strings.Repeat("include : self\n", 10)), 0o600),
		os.WriteFile("macros",
			[]byte("a = "+strings.Repeat("x", 1<<20)+"\ninclude : "+strings.Repeat("$(a)", 100_000)), 0o600),
		os.WriteFile("device", []byte("include : /dev/zero\ninclude : pipe"), 0o600),
		os.WriteFile("huge", nil, 0o600), os.Truncate("huge", MaxDescription+1), syscall.Mkfifo("pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"self", "macros", "device", "huge", "pipe"} {
		if source := ReadSource(CommandLine{File: name}, nil); !source.Partial || !source.MayRace() {
			t.Errorf("%s was taken as read to its end", name)
		}
	}
}

func TestALineMayBeContinuedAMillionTimes(t *testing.T) {
	source := ReadSource(CommandLine{File: "-"},
		[]byte("arguments = "+strings.Repeat("word \\\n", 1_000_000)+"end\nrace = true\n"))
	if setting, _ := source.Last("race"); setting.Where != "standard input, line 1000002" {
		t.Errorf("race is set at %q", setting.Where)
	}
}
