package slurmview

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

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
		o.fields = append(o.fields, fieldOf(letter))
		if strings.ContainsAny(letter, "TtNMLSe") {
			o.descending = key[0] == '-'
			return o
		}
	}
	return order{}
}

// movePeerJobs puts each corrected row where its new value belongs. The other rows keep their order.
func (o order) movePeerJobs(rows []queueRow) {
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
		group := slices.DeleteFunc(slices.Clone(body[:size]), func(row queueRow) bool { return row.onPeer })
		for _, row := range body[:size] {
			if !row.onPeer {
				continue
			}
			at := slices.IndexFunc(group, func(other queueRow) bool {
				return o.before(row.hidden[last], other.hidden[last])
			})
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
