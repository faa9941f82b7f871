package stage

import (
	"os"
	"testing"
)

func TestOnlyAProcessorsInstructionsCount(t *testing.T) {
	const home = "model name : Xeon\nflags : fpu sse4_2 avx2 avx512f hypervisor\n"
	for theirs, want := range map[string]string{
		"flags : avx512f avx2 sse4_2 amx_tile": "", "flags : fpu sse4_2 avx2 hypervisor": "avx512f",
	} {
		if got := lacksInstruction(home, theirs); got != want {
			t.Errorf("%s lacks %q, want %q", theirs, got, want)
		}
	}
}

func TestWhatAPeerHasSetReachesNoTrialAtHome(t *testing.T) {
	var p Plan
	p.Cluster = &Cluster{all: &Stager{ctx: t.Context()}}
	p.wholeEnv, p.record.Foreign = []string{"OURS=a", "THEIRS=b", "PATH=/theirs"}, []string{"PATH", "THEIRS"}
	if got, want := p.tryAtHome(`printf %s "$OURS,$THEIRS,$PATH"`), "a,,"+os.Getenv("PATH"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
