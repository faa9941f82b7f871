package slurmview

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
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
	names := "jobarrayid:.18 ,partition:.9 ,name:.8 ,username:.8 ,statecompact:.2 ,timeused:.10 ,numnodes:.6 ,reasonlist:0"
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
	for _, token := range strings.FieldsFunc(names, func(r rune) bool { return r == ',' }) {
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
	for _, field := range append([]string{"jobarrayid", "state", "userid", "nodelist", "timelimit", "dependency", "arraytaskid"}, extra...) {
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

// An order is the sort keys up to the first that a correction changes. It is empty if none does,
// or if that comes after a key that is not known here.
type order struct {
	fields     []string
	descending bool
}

func newOrder(args Args) order {
	fallback := "P,t,-p"
	if args.Has("start") {
		fallback = "S"
	}
	var o order
	for key := range strings.SplitSeq(args.Get("sort", cmp.Or(os.Getenv("SQUEUE_SORT"), fallback)), ",") {
		letter := strings.TrimLeft(key, "+-")
		if fieldOf(letter) == "" {
			break
		}
		if o.fields = append(o.fields, fieldOf(letter)); strings.ContainsAny(letter, "TtNMLSe") {
			o.descending = key[0] == '-'
			return o
		}
	}
	return order{}
}

// moveStandIns puts each corrected row where its new value belongs. The other rows keep their order.
func (o order) moveStandIns(rows []queueRow) {
	if len(o.fields) == 0 || len(rows) == 0 {
		return
	}
	lead := rows[0].before
	rows[0].before = ""
	defer func() { rows[0].before = lead }()
	body := rows
	if rows[0].hidden[hiddenID] == "JOBID" {
		body = rows[1:]
	}
	last := hiddenColumns + len(o.fields) - 1
	for len(body) > 0 {
		size := slices.IndexFunc(body, func(row queueRow) bool {
			return !slices.Equal(row.hidden[hiddenColumns:last], body[0].hidden[hiddenColumns:last])
		})
		if size < 0 {
			size = len(body)
		}
		group := slices.DeleteFunc(slices.Clone(body[:size]), func(row queueRow) bool { return row.standsIn })
		for _, row := range body[:size] {
			if !row.standsIn {
				continue
			}
			at := slices.IndexFunc(group, func(other queueRow) bool { return o.before(row.hidden[last], other.hidden[last]) })
			if at < 0 {
				at = len(group)
			}
			group = slices.Insert(group, at, row)
		}
		copy(body, group)
		body = body[size:]
	}
}

func (o order) before(a, b string) bool {
	comparison := strings.Compare(a, b)
	lengthA, isA := parseClock(a)
	if lengthB, isB := parseClock(b); isA && isB {
		comparison = cmp.Compare(lengthA, lengthB)
	}
	return comparison < 0 && !o.descending || comparison > 0 && o.descending
}
