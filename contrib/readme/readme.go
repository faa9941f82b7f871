// Package readme gives tests the examples of the README and the guide, so that what they run is what users read.
package readme

import (
	"os"
	"strings"
	"testing"
)

func block(t testing.TB, holding string) []string {
	t.Helper()
	text, err := os.ReadFile("../../README.md")
	for i, part := range strings.Split(string(text), "```") {
		if i%2 == 1 && strings.Contains(part, holding) {
			return strings.Split(strings.TrimRight(part, "\n"), "\n")[1:]
		}
	}
	t.Fatalf("the README has no example with %q (%v)", holding, err)
	return nil
}

// Commands returns the lines of the README's first code block that holds the text, less their comments.
// The test's folder must lie in contrib.
func Commands(t testing.TB, holding string) []string {
	t.Helper()
	lines := block(t, holding)
	for i, line := range lines {
		command, _, _ := strings.Cut(line, "  #")
		lines[i] = strings.TrimSpace(command)
	}
	return lines
}
