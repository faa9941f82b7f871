package federation

import (
	"regexp"
	"strings"
)

// nextOption matches the space before an option, and spacedOption one whose value follows a space.
var (
	nextOption   = regexp.MustCompile(`"[^"]*"|'[^']*'|\s+--?[A-Za-z]`)
	spacedOption = regexp.MustCompile(`^(-[A-Za-z]|--[\w-]+)\s+=?\s*(.*)$`)
)

// arguments splits an item that was typed as on a command line, such as "-A lab --qos high".
func arguments(item string) (words []string) {
	if !strings.HasPrefix(item, "-") || !strings.ContainsAny(item, " \t") {
		return []string{item}
	}
	start := 0
	for _, match := range nextOption.FindAllStringIndex(item, -1) {
		if !startsWithAny(item[match[0]:], `"'`) {
			words, start = append(words, optionWords(item[start:match[0]])...), match[0]
		}
	}
	return append(words, optionWords(item[start:])...)
}

func optionWords(option string) []string {
	option = strings.TrimSpace(option)
	match := spacedOption.FindStringSubmatch(option)
	if match == nil {
		return []string{option}
	}
	name, value := match[1], match[2]
	if len(value) > 1 && startsWithAny(value, `"'`) && value[0] == value[len(value)-1] {
		value = value[1 : len(value)-1]
	}
	if strings.HasPrefix(name, "--") {
		// sbatch takes an optional value only after "=".
		return []string{name + "=" + value}
	}
	return []string{name, value}
}
