package modules

import (
	"slices"
	"testing"
)

func TestAListingLosesItsHeadingsAndMarks(t *testing.T) {
	got := Parse("/opt/modules:\ngcc/\ngcc/12.2(default)\ngcc/13 <L>\nuse.own\nbash: module: command not found\n\n")
	if want := []string{"gcc/12.2", "gcc/13", "use.own"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANameMeansTheLoadedModuleThatCompletesIt(t *testing.T) {
	for name, want := range map[string]string{
		"gcc": "gcc/12.2", "gcc/12": "gcc/12.2", "gcc/1": "", "gcc-libs": "gcc-libs/3", "tool": "tool", "to": "",
	} {
		if got := Meant(name, "gcc/12.2:gcc-libs/3:tool"); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheNearestModuleIsOfTheSameSoftware(t *testing.T) {
	available := []string{
		"GCC/11.3.0", "GCC/13.1.0", "GCC/13.2.0", "GCCcore/12.2.0", "lang/Python/3.11.5-GCCcore-13.2.0",
		"lang/Python/3.9.6", "Anaconda3/2023.09", "cuda-12.1", "cuda",
	}
	for _, c := range []struct {
		module, want string
		isSame       bool
	}{
		{"gcc/12.2.0", "GCC/13.2.0", false},
		{"gcc/13.1.0", "GCC/13.1.0", true},
		{"gcc", "GCC/13.2.0", false},
		{"python/3.11.5", "lang/Python/3.11.5-GCCcore-13.2.0", true},
		{"python/3.8", "lang/Python/3.9.6", false},
		{"anaconda/2022.10", "Anaconda3/2023.09", false},
		{"cuda/12.1", "cuda-12.1", true},
		{"matlab/2023a", "", false},
	} {
		if got, isSame := Nearest(c.module, available); got != c.want || isSame != c.isSame {
			t.Errorf("%s: got %q, %t; want %q, %t", c.module, got, isSame, c.want, c.isSame)
		}
	}
}
