package sbatch

import (
	"slices"
	"strings"
)

// exported returns the variables that an --export value passes to the job, and those that it names.
func exported(export string, callerEnv []string) (env, named []string) {
	if export == "" {
		return callerEnv, nil
	}
	callers := map[string]string{}
	for _, pair := range slices.Backward(callerEnv) {
		name, _, _ := strings.Cut(pair, "=")
		callers[name] = pair
	}
	// The last setting of a name counts, so they are read from the end.
	settled, hasAll := map[string]bool{}, false
	set := func(pair string) {
		if name, _, _ := strings.Cut(pair, "="); !settled[name] {
			env, settled[name] = append(env, pair), true
		}
	}
	for _, item := range slices.Backward(splitExport(export)) {
		name, _, hasValue := strings.Cut(item, "=")
		switch {
		case isExportKeyword(item):
			if strings.EqualFold(item, "ALL") && !hasAll {
				hasAll = true
				for _, pair := range slices.Backward(callerEnv) {
					set(pair)
				}
			}
			continue
		case hasValue:
			set(item)
		case callers[name] != "":
			set(callers[name])
		}
		named = append(named, name)
	}
	slices.Reverse(env)
	slices.Reverse(named)
	return env, named
}

// ExportNames returns an --export value without the variables' values, which must not reach a command line.
func ExportNames(export string) string {
	items := splitExport(export)
	for i, item := range items {
		if strings.EqualFold(item, "ALL") {
			return "ALL"
		}
		items[i], _, _ = strings.Cut(item, "=")
	}
	return strings.Join(items, ",")
}

func isExportKeyword(item string) bool {
	return strings.EqualFold(item, "ALL") || strings.EqualFold(item, "NONE") || strings.EqualFold(item, "NIL")
}

// splitExport splits at the commas outside quotes. Like sbatch, it leaves the quotes in.
func splitExport(export string) []string {
	var quote rune
	return strings.FieldsFunc(export, func(r rune) bool {
		switch {
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case r == quote:
			quote = 0
		}
		return r == ',' && quote == 0
	})
}
