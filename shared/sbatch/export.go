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
	set := func(pair string) {
		name, _, _ := strings.Cut(pair, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), pair)
	}
	for _, item := range splitExport(export) {
		name, _, hasValue := strings.Cut(item, "=")
		switch {
		case isExportKeyword(item):
			if strings.EqualFold(item, "ALL") {
				for _, pair := range callerEnv {
					set(pair)
				}
			}
			continue
		case hasValue:
			set(item)
		default:
			if i := slices.IndexFunc(callerEnv, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i >= 0 {
				set(callerEnv[i])
			}
		}
		named = append(named, name)
	}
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
