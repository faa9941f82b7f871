package sbatch

import "testing"

func TestDependenciesAreRewrittenOnce(t *testing.T) {
	const unchanged = "unchanged"
	success := func(d Dependency) (Dependency, bool) { return d.AfterSuccess("1") }
	end := func(d Dependency) (Dependency, bool) { return d.AfterEnd("1") }
	failure := func(d Dependency) (Dependency, bool) { return d.AfterFailure("1") }
	for _, c := range []struct {
		rewrite     func(Dependency) (Dependency, bool)
		shown, want string
	}{
		{success, "afterok:1(unfulfilled)", ""},
		{success, "afterok:1(failed),afterany:2_*(unfulfilled)", "afterany:2"},
		{success, "afterok:1:2,singleton", "afterok:2,singleton"},
		{success, "afterok:2(unfulfilled)?afterok:1(unfulfilled)", ""},
		{success, "afternotok:1(unfulfilled),after:3+5(unfulfilled)", "afternotok:1(failed),after:3+5"},
		{success, "afternotok:1(unfulfilled)?afterok:2(failed)", "afternotok:1(failed)"},
		{success, "afterok:11(unfulfilled)", unchanged},
		{success, "afterany:1(unfulfilled)", unchanged},
		{success, "afterok:1(unfulfilled),afterok:2(failed)", unchanged},
		{success, "afterok:1+404(failed)", unchanged},
		{end, "afterany:1,after:1,afterburstbuffer:1,after:1+5", "after:1+5"},
		{end, "afternotok:1?afterany:1", ""},
		{failure, "afternotok:1,afterany:1,afterok:2", "afterok:2"},
		{failure, "afterok:1_*(unfulfilled)?afterok:2", "afterok:1(failed)?afterok:2"},
		{failure, "aftercorr:1", unchanged},
		{Dependency.AfterNamesakes, "singleton(unfulfilled),afterok:2", "afterok:2"},
	} {
		rewritten, changed := c.rewrite(ParseDependency(c.shown))
		got := unchanged
		if changed {
			got = rewritten.String()
		}
		if got != c.want {
			t.Errorf("%s gave %q, want %q", c.shown, got, c.want)
		}
		if _, again := c.rewrite(rewritten); again {
			t.Errorf("%s changes a second time", c.shown)
		}
	}
}
