// Package setup works out a federation file from what the user's clusters say of themselves.
package setup

import (
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
)

// ConfiguredHosts returns the first name of each Host in ~/.ssh/config and the files that it includes, less
// patterns and git servers. ssh itself cannot list them.
func ConfiguredHosts(home string) []string {
	var hosts []string
	// A file that includes itself, as `Include *` does, is read once.
	seen := map[string]bool{}
	var read func(file string, depth int)
	read = func(file string, depth int) {
		const deepest, largest = 16, 4 << 20
		resolved, _ := filepath.EvalSymlinks(file)
		if seen[resolved] || depth > deepest {
			return
		}
		seen[resolved] = true
		text, _ := smallfile.Read(file, largest)
		current := ""
		for line := range strings.Lines(string(text)) {
			keyword, values := splitSetting(line)
			switch keyword {
			case "host", "match":
				current = ""
				i := slices.IndexFunc(values, func(name string) bool { return !strings.ContainsAny(name, "*?!") })
				if keyword == "host" && i >= 0 && !slices.Contains(hosts, values[i]) {
					current, hosts = values[i], append(hosts, values[i])
				}
			case "user":
				if slices.Equal(values, []string{"git"}) {
					hosts = slices.DeleteFunc(hosts, func(name string) bool { return name == current })
				}
			case "include":
				for _, pattern := range values {
					if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
						pattern = filepath.Join(home, rest)
					} else if !filepath.IsAbs(pattern) {
						pattern = filepath.Join(home, ".ssh", pattern)
					}
					files, _ := filepath.Glob(pattern)
					for _, included := range files {
						read(included, depth+1)
					}
				}
			}
		}
	}
	read(filepath.Join(home, ".ssh", "config"), 0)
	return hosts
}

// splitSetting returns a line's keyword in lower case, and its words up to any comment.
func splitSetting(line string) (keyword string, values []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return "", nil
	}
	quoted := false
	for _, word := range strings.FieldsFunc(strings.TrimLeft(line[end:], " \t="), func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == '"' || !quoted && (c == ' ' || c == '\t')
	}) {
		if strings.HasPrefix(word, "#") {
			break
		}
		values = append(values, word)
	}
	return strings.ToLower(line[:end]), values
}
