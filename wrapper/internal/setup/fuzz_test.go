package setup

import (
	"fmt"
	"slices"
	"testing"

	"jobrace/shared/federation"
)

func FuzzHosts(f *testing.F) {
	f.Add(`Host = "a b" c # d`)
	f.Add("ada@login1.beta.org:22")
	f.Fuzz(func(t *testing.T, line string) {
		if _, values := splitSetting(line); slices.Contains(values, "") {
			t.Errorf("%q has the words %q", line, values)
		}
		if _, err := federation.Parse("f", fmt.Appendf(nil, "clusters:\n  ? %q\n  : {scheduler: slurm}", NameOf(line))); err != nil {
			t.Error(err)
		}
	})
}
