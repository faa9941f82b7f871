package slurmview

import (
	"strings"
)

// SplitJobLists returns the items of lists such as "12.batch,13_[1,5]". It is nil only if there is no list.
func SplitJobLists(lists ...string) []string {
	var items []string
	for _, list := range lists {
		inRange := false
		for part := range strings.SplitSeq(list, ",") {
			if inRange {
				items[len(items)-1] += "," + part
			} else {
				items = append(items, part)
			}
			inRange = (inRange || strings.Contains(part, "[")) && !strings.Contains(part, "]")
		}
	}
	return items
}

// JobID returns the job that an item such as "12.batch" or "12+1" belongs to.
func JobID(item string) string { return item[:strings.IndexAny(item+".", ".+")] }

// JobIDs returns the jobs that lists name. It is nil only if there is no list.
func JobIDs(lists ...string) []string {
	ids := SplitJobLists(lists...)
	for i, item := range ids {
		ids[i] = JobID(item)
	}
	return ids
}
