package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Pattern is a file name with the parts that are known only later: %j is home's job id
// (%8j pads it with zeros), %N is the node that runs the script, and %% is a percent sign.
type Pattern string

// DevNull is the one name that means the same file on every cluster.
const DevNull Pattern = "/dev/null"

var patternField = regexp.MustCompile(`%(%|N|[0-9]{0,2}j)`)

// Literal returns the pattern that stands for name as it is.
func Literal(name string) Pattern { return Pattern(strings.ReplaceAll(name, "%", "%%")) }

// Render joins the pattern's parts, each as the function for its kind writes it.
func (p Pattern) Render(text func(string) string, id func(width int) string, node string) string {
	var out strings.Builder
	done := 0
	for _, at := range patternField.FindAllStringIndex(string(p), -1) {
		out.WriteString(text(string(p[done:at[0]])))
		switch field := string(p[at[0]+1 : at[1]]); field {
		case "%":
			out.WriteString(text("%"))
		case "N":
			out.WriteString(node)
		default:
			width, _ := strconv.Atoi(strings.TrimSuffix(field, "j"))
			out.WriteString(id(width))
		}
		done = at[1]
	}
	return out.String() + text(string(p[done:]))
}

// Expand returns the file's name.
func (p Pattern) Expand(id, node string) string {
	return p.Render(func(s string) string { return s }, func(width int) string { return fmt.Sprintf("%0*s", width, id) }, node)
}
