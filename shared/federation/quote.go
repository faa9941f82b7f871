package federation

import (
	"strconv"
	"strings"

	"jobrace/shared/shell"
)

// Quote writes text so that it can stand inside YAML's brackets.
func Quote(text string) string {
	if shell.IsPlain(strings.TrimPrefix(text, "~/")) && !strings.ContainsAny(text, ",:@%") {
		return text
	}
	return strconv.Quote(text)
}
