package condor

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/job"
)

// Some commands have a plainer form with the same result, which every peer understands.

// allInputs adds to a job's own input files those that a pool would share among jobs or serve by HTTP.
func allInputs(ad Ad) string {
	lists := []string{ad.Text("TransferInput"), ad.Text("PublicInputFiles"), ad.Text("CommonInputFiles")}
	for _, name := range slices.Sorted(maps.Keys(ad)) {
		if strings.HasPrefix(name, "_x_catalog_") {
			lists = append(lists, ad.Text(name))
		}
	}
	return strings.Join(SplitFiles(strings.Join(lists, ",")), ",")
}

var lastRequest = regexp.MustCompile(`\x1eSET \w+ (\d+)$`)

// requestTheMost has a job that would ask for more of a resource after running out of it ask for the most at once.
func requestTheMost(d *Description, ad Ad) {
	for _, request := range strings.Fields(ad.Text("TransformOnEvict")) {
		amounts := ad.Expression("Max" + request)
		if amounts == "" {
			amounts = strings.Trim(ad.Expression("Retry"+request), "{}")
		}
		if match := lastRequest.FindStringSubmatch(ad.Text("TransformBody_" + request)); match != nil {
			amounts = match[1]
		}
		most, known := ad.Int(request), strings.HasPrefix(Canonical(request), "request_")
		for amount := range strings.SplitSeq(amounts, ",") {
			number, err := strconv.ParseInt(strings.TrimSpace(amount), 10, 64)
			most, known = max(most, number), known && err == nil
		}
		if known {
			d.Set(Canonical(request), strconv.FormatInt(most, 10))
		} else {
			d.Set("TransformOnEvict", ad.Expression("TransformOnEvict"))
		}
	}
}

// mayBeSkipped reports whether skip_if_dataflow applies: all the listed outputs exist, and no input is newer.
// Any other such job is to run, and can do so anywhere.
func mayBeSkipped(ad Ad, j job.Job) bool {
	outputs := SplitFiles(ad.Text("TransferOutput"))
	if !ad.Is("SkipIfDataflow") || outputs == nil {
		return false
	}
	var newest time.Time
	for _, name := range j.Inputs {
		if info, err := os.Stat(name); err == nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
	}
	// Older releases compare whole seconds.
	newest = newest.Truncate(time.Second)
	return !slices.ContainsFunc(outputs, func(name string) bool {
		info, err := os.Stat(Absolute(j.Dir, name))
		return err != nil || info.ModTime().Before(newest)
	})
}
