package condor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/condor"
)

// checkLists finds the mistakes in jobrace's lists that condor_submit would pass over, or report as one in a macro.
func (f *Frontend) checkLists() error {
	if !f.Source.MayRace() {
		return nil
	}
	if setting, found := f.Source.Last("+race_clusters", "+race_send", "+race_fetch"); found {
		return fmt.Errorf("%s: %s is a submit command, and takes no + or MY. before it",
			setting.Where, setting.Name[1:])
	}
	for _, setting := range f.Source.Settings {
		isPaths := setting.Name == "race_send" || setting.Name == "race_fetch"
		list := unquoted(setting.Value)
		if isPaths && (strings.ContainsAny(list, `"\`) || strings.Contains(list, " #")) {
			return fmt.Errorf("%s: %s = %s: give only paths with commas between, and no quotes or comment",
				setting.Where, setting.Name, setting.Value)
		}
		isFlag := condor.IsTrue(setting.Value) || condor.IsFalse(setting.Value) || strings.HasPrefix(setting.Value, "$")
		if setting.Name == "race_retry" && !isFlag {
			return fmt.Errorf("%s: race_retry = %s: it must be true or false", setting.Where, setting.Value)
		}
		if setting.Name != "race_clusters" {
			continue
		}
		if strings.ContainsAny(list, `"'\[]{}#`) && !strings.Contains(list, "$") {
			return fmt.Errorf("%s: race_clusters = %s: give only names with commas between, as in race_clusters = %s",
				setting.Where, setting.Value, strings.Join(f.Federation.Names(), ", "))
		}
	}
	return nil
}

// unquoted takes off a pair of quotes around a whole value, as the marker's lines do.
func unquoted(value string) string {
	if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && value[len(value)-1] == value[0] {
		return value[1 : len(value)-1]
	}
	return value
}

// blame returns the mistake for which the marker's lines made the real command fail, if that is why it failed.
func (f *Frontend) blame(complaint string) error {
	where := func(name string) string {
		if setting, found := f.Source.Last(name); found {
			return setting.Where + ": "
		}
		return ""
	}
	valueAfter := func(word string) (string, bool) {
		_, rest, found := strings.Cut(complaint, word)
		value, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(value), found
	}
	if chosen, found := valueAfter(condor.UnknownCluster); found {
		_, err := f.ChosenNames(chosen)
		err = cmp.Or(err, errors.New("it must be a list of clusters, with commas between"))
		return fmt.Errorf("%srace_clusters: %w", where("race_clusters"), err)
	}
	if chosen, found := valueAfter(condor.NeedsHome); found {
		return fmt.Errorf("%sthe job cannot run on %s: jobs of its universe, "+
			"and those materialized late on another machine, run only on %s",
			where("race_clusters"), chosen, f.Entry.Name)
	}
	// A condition that is neither true nor false is the one mistake for which condor_submit gives no reason.
	if !regexp.MustCompile(`ERROR: on Line \d+ of .*: \n\s*ERROR: Failed to parse`).MatchString(complaint) {
		return nil
	}
	for _, setting := range slices.Backward(f.Source.Settings) {
		if setting.Name == "race" && !condor.IsTrue(setting.Value) && !condor.IsFalse(setting.Value) {
			hint := ""
			if strings.Contains(setting.Value, "#") {
				hint = "; a comment needs a line of its own"
			} else if unquoted(setting.Value) != setting.Value {
				hint = ", with no quotes"
			}
			return fmt.Errorf("%s: race = %s: race must be true or false%s", setting.Where, setting.Value, hint)
		}
	}
	if f.Source.Partial && len(f.Line.Lines) == 0 {
		return errors.New("race must be true or false, " +
			"and text that the description includes sets it to something else")
	}
	return nil
}

// Relay passes on the real command's error output, unless it is about the marker's lines. The error then says what is
// wrong in the user's terms.
func (f *Frontend) Relay(status int, stderr []byte) error {
	if err := f.blame(string(stderr)); status != 0 && err != nil {
		// The real command has left its line unfinished.
		fmt.Fprintln(os.Stderr)
		return err
	}
	_, _ = os.Stderr.Write(stderr)
	return nil
}
