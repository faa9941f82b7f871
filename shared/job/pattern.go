package job

import (
	"fmt"
	"strconv"
	"strings"
)

// A Pattern is a file name with the parts that are known only later: %j is home's job id
// (%8j pads it with zeros), %N is the node that runs the script, and %% is a percent sign.
type Pattern string

// DevNull is the one name that means the same file on every cluster.
const DevNull Pattern = "/dev/null"

// Literal returns the pattern that stands for name as it is.
func Literal(name string) Pattern { return Pattern(strings.ReplaceAll(name, "%", "%%")) }

// Render joins the pattern's parts, each as the function for its kind writes it.
func (p Pattern) Render(text func(string) string, id func(width int) string, node string) string {
	var out strings.Builder
	rest := string(p)
	for at := 0; ; {
		next := strings.IndexByte(rest[at:], '%')
		if next < 0 {
			return out.String() + text(rest)
		}
		at += next
		field := fieldAt(rest[at+1:])
		if field == "" {
			at++
			continue
		}
		out.WriteString(text(rest[:at]))
		switch field {
		case "%":
			out.WriteString(text("%"))
		case "N":
			out.WriteString(node)
		default:
			width, _ := strconv.Atoi(strings.TrimSuffix(field, "j"))
			out.WriteString(id(width))
		}
		rest, at = rest[at+1+len(field):], 0
	}
}

// fieldAt returns the field that the text after a percent sign begins with, if any.
func fieldAt(text string) string {
	if strings.HasPrefix(text, "%") || strings.HasPrefix(text, "N") {
		return text[:1]
	}
	const widthDigits = 2
	j := strings.IndexByte(text[:min(len(text), widthDigits+1)], 'j')
	if j >= 0 && strings.Trim(text[:j], "0123456789") == "" {
		return text[:j+1]
	}
	return ""
}

// Expand returns the file's name.
func (p Pattern) Expand(id, node string) string {
	padded := func(width int) string { return fmt.Sprintf("%0*s", width, id) }
	return p.Render(func(s string) string { return s }, padded, node)
}
