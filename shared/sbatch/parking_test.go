package sbatch

import "testing"

func TestAMarkKeepsTheJobsOwnDelay(t *testing.T) {
	for _, shown := range []string{"0:00", "7:00", "01:30:00", "2-00:00:00"} {
		own := ParseMark(shown)
		if marked := own.WithOwnHold(); own.OwnsHold() || !marked.OwnsHold() || marked.Original() != own {
			t.Errorf("%s is marked as %s, and comes back as %s", shown, marked, marked.Original())
		}
	}
	if ParseMark("330-00:00:00") != Succeeded || ParseMark("200-00:00:00").WithOwnHold() == Succeeded {
		t.Error("a success cannot be told by its mark")
	}
}

func FuzzRemark(f *testing.F) {
	f.Add("")
	f.Add("rule_a [x] ")
	f.Add("two\nlines")
	f.Fuzz(func(t *testing.T, comment string) {
		comment = WithoutRemark(comment)
		if WithoutRemark(comment) != comment {
			t.Skip("it looks like jobrace's own")
		}
		twice := WithRemark(WithRemark(comment, "FAILED 1:0 on a"), "COMPLETED 0:0 on b")
		if twice != WithRemark(comment, "COMPLETED 0:0 on b") || WithoutRemark(twice) != comment {
			t.Errorf("%q became %q", comment, twice)
		}
	})
}
