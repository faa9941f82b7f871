package slurmcmd

import (
	"slices"
	"strings"
)

// isSLUID reports whether an item of a job list is the other name that Slurm 26.05 has for a job: s and 13 digits of
// base 32.
func isSLUID(item string) bool {
	const length, digits = 14, "0123456789abcdefghijklmnopqrstvwxyz"
	item = strings.ToLower(item)
	return len(item) == length && item[0] == 's' && strings.Trim(item[1:], digits) == ""
}

// withJobIDs returns the command with job ids for the SLUIDs among the jobs that it names, and whether it had any that
// home knows. Races go by job id.
func (c command) withJobIDs(named []string) (_ command, changed bool) {
	for _, sluid := range named {
		if !isSLUID(sluid) {
			continue
		}
		program, words := "squeue", []string{"--all", "--array", "--states=all", "--format=%i"}
		if c.name == "sacct" {
			program, words = "sacct", []string{"--allocations", "--parsable2", "--format=JobID"}
		}
		restore := withoutPreferences()
		answer, _ := c.Query(program, append(words, "--noheader", "--jobs="+sluid))
		restore()
		// That of an array's pending tasks names many, and none of those has been parked by itself.
		if ids := strings.Fields(answer); len(ids) == 1 && !isSLUID(ids[0]) {
			c.args, changed = slices.Clone(c.args), true
			for i, word := range c.args {
				c.args[i] = strings.ReplaceAll(word, sluid, ids[0])
			}
		}
	}
	return c, changed
}
