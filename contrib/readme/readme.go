// Package readme gives tests the README's examples, so that what they run is what users read.
package readme

import (
	"os"
	"strings"
	"testing"
)

// Block returns the lines of the first code block that holds the text. The test's folder must lie in contrib.
func Block(t testing.TB, holding string) []string {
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

// Commands is Block, less the comments.
func Commands(t testing.TB, holding string) []string {
	t.Helper()
	lines := Block(t, holding)
	for i, line := range lines {
		command, _, _ := strings.Cut(line, "  #")
		lines[i] = strings.TrimSpace(command)
	}
	return lines
}
