package sbatch

// Spellings returns the names and the letters of the options that take the next word as their value, or with
// takesWord unset, of the others. It is for code that has to find the script among the arguments.
func Spellings(takesWord bool) (names []string, letters string) {
	for _, spec := range specs {
		if (spec.argument == required) != takesWord {
			continue
		}
		names = append(names, spec.Name)
		for alias, full := range aliases {
			if full == spec.Name {
				names = append(names, alias)
			}
		}
		// What follows the letter of an optional value is that value.
		if spec.short != 0 && spec.argument != optional {
			letters += string(spec.short)
		}
	}
	return names, letters
}
