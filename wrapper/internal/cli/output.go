package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"jobrace/wrapper/internal/ui"
)

func warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "jobrace: warning: "+format+"\n", args...)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// listedNames is how many files or variables of one kind are named.
const listedNames = 20

// shortened returns the first names, and a count of the rest.
func shortened(names []string) []string {
	if len(names) <= listedNames {
		return names
	}
	return append(names[:listedNames:listedNames], fmt.Sprintf("and %d more", len(names)-listedNames))
}

func listNames(out io.Writer, title string, names []string) {
	if len(names) > 0 {
		fmt.Fprintln(out, title, ui.Printable(strings.Join(shortened(names), ", ")))
	}
}
