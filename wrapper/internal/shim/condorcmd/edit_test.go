package condorcmd

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestAnEditIsReadAsCondorQeditReadsIt(t *testing.T) {
	for line, want := range map[string]string{
		"5 6.1 A 1 B=2":          "5 6.1||A=1 B=2",
		"ada JobPrio -5":         `|Owner == "ada"|JobPrio=-5`,
		"-c x -jobids 5,6.1 A 7": "5 6.1|x|A=7",
		"-n s -owner ada A=1":    `|Owner == "ada"|A=1`,
	} {
		c, err := readChange(strings.Fields(line))
		got := strings.Join(c.selects.whose, " ") + "|" + strings.Join(c.selects.filters, " ") + "|" +
			strings.Join(c.settings, " ")
		if got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
	for _, line := range []string{"", "-help", "5 A", "-constraint", "-", "-dry-run"} {
		if _, err := readChange(strings.Fields(line)); !errors.Is(err, errUncorrected) {
			t.Errorf("%q is not left to the real command: %v", line, err)
		}
	}
}

func TestAListingAsksForWholeAdsOnlyIfItShowsThem(t *testing.T) {
	for line, whole := range map[string]bool{
		"": false, "-all -nobatch": false, "-af:j Mine": false, "-json -attributes Mine": false,
		"-l": true, "5 -better": true, "-pr file": true,
	} {
		l, err := readListing(strings.Fields(line))
		lacks := strings.Contains(line, "Mine") && !slices.Contains(l.attributes, "Mine")
		if err != nil || (l.attributes == nil) != whole || lacks {
			t.Errorf("%s: %v, with the attributes %v", line, err, l.attributes)
		}
	}
	for _, line := range []string{"-global", "-hold", "-limit 1 -run", "-name a -name b", "-format %s"} {
		if _, err := readListing(strings.Fields(line)); !errors.Is(err, errUncorrected) {
			t.Errorf("%q is not left to the real command: %v", line, err)
		}
	}
}
