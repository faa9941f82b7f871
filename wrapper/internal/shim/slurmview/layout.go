package slurmview

import (
	"os"
	"strconv"
	"strings"

	"jobrace/shared/split"
)

// fieldLetters gives the letter in --format and --sort of the fields that are corrected, hidden or sorted by.
var fieldLetters = map[string]string{
	"jobarrayid": "i", "arraytaskid": "K", "userid": "U", "timelimit": "l", "dependency": "E",
	"state": "T", "statecompact": "t", "reason": "r", "reasonlist": "R", "nodelist": "N", "batchhost": "B",
	"timeused": "M", "timeleft": "L", "starttime": "S", "endtime": "e",
	"partition": "P", "username": "u", "name": "j", "account": "a", "qos": "q",
}

func fieldOf(letter string) string {
	for field, l := range fieldLetters {
		if l == letter {
			return field
		}
	}
	return ""
}

const (
	startFormat = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
	allLetters  = "abcdefghijklmnopqrtuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// A layout is the user's format for squeue, in either of its syntaxes.
type layout struct {
	named   bool
	prefix  string
	columns []column
}

type column struct {
	// spec is the column as squeue takes it, less its suffix.
	spec, field, suffix string
	width               int
	right               bool
}

func newLayout(args Args) layout {
	letters, names := args.Get("format", ""), args.Get("Format", "")
	if !args.Has("format", "Format", "long", "start", "only-job-state") {
		letters, names = os.Getenv("SQUEUE_FORMAT"), os.Getenv("SQUEUE_FORMAT2")
	}
	switch {
	case strings.EqualFold(letters, "%all"):
		letters = "%" + strings.Join(strings.Split(allLetters, ""), "|%")
	case letters != "":
	case args.Has("start"):
		letters = startFormat
	case names != "":
		return namedLayout(names)
	case args.Has("only-job-state"):
		letters = "%.18i %.2t"
	default:
		return defaultLayout(args)
	}
	tokens := strings.Split(letters, "%")
	l := layout{prefix: tokens[0]}
	for _, token := range tokens[1:] {
		if c, rest := sized(token); rest != "" {
			c.spec, c.field, c.suffix = "%"+c.spec+rest[:1], fieldOf(rest[:1]), rest[1:]
			l.columns = append(l.columns, c)
		}
	}
	return l
}

func defaultLayout(args Args) layout {
	names := "jobarrayid:.18 ,partition:.9 ,name:.8 ,username:.8 ,statecompact:.2 ,timeused:.10 ,numnodes:.6 ," +
		"reasonlist:0"
	if args.Has("long") {
		names = strings.NewReplacer("statecompact:.2", "state:.8", "numnodes", "timelimit:.9 ,numnodes").Replace(names)
	}
	if clusters := clustersNamed(args); args.Has("noheader") && (strings.Contains(clusters, ",") || clusters == "all") {
		names = "cluster:10 ," + names
	}
	return namedLayout(names)
}

func namedLayout(names string) layout {
	l := layout{named: true}
	for _, token := range split.At(names, ",") {
		name, size, hasSize := strings.Cut(token, ":")
		if !hasSize {
			size = "20"
		}
		c, suffix := sized(size)
		c.spec, c.field, c.suffix = name+":"+c.spec, strings.ToLower(name), suffix
		l.columns = append(l.columns, c)
	}
	return l
}

// sized reads [.][WIDTH] into a column's spec.
func sized(text string) (c column, rest string) {
	digits, right := strings.CutPrefix(text, ".")
	rest = strings.TrimLeft(digits, "0123456789")
	width, _ := strconv.Atoi(digits[:len(digits)-len(rest)])
	return column{spec: text[:len(text)-len(rest)], width: width, right: right}, rest
}

// option asks for the hidden columns, the extra ones and then the user's, each ending in the separator.
func (l layout) option(extra []string) string {
	var specs []string
	hidden := []string{"jobarrayid", "state", "userid", "nodelist", "timelimit", "dependency", "arraytaskid"}
	for _, field := range append(hidden, extra...) {
		if l.named {
			specs = append(specs, field+":")
		} else {
			specs = append(specs, "%"+fieldLetters[field])
		}
	}
	for _, c := range l.columns {
		specs = append(specs, c.spec)
	}
	if l.named {
		return "--Format=" + strings.Join(specs, separator+",") + separator
	}
	return "--format=" + strings.Join(specs, separator) + separator
}

// fit cuts or pads text to a column's width. A width of 0 is no limit.
func fit(text string, width int, right bool) string {
	if width > 0 && len(text) > width {
		text = text[:width]
	}
	padding := strings.Repeat(" ", max(width-len(text), 0))
	if right {
		return padding + text
	}
	return text + padding
}
