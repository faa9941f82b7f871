package stage

import "testing"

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
