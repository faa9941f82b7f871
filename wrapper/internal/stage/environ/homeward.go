package environ

import (
	"maps"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/placement"
)

// Homeward returns the variables that a job would have now, had it run at home: those that it was submitted with, and
// the changes that it has made on a peer between start and now. back puts home's paths in a text, and isHomes reports
// whether a folder of the peer stands for one at home.
func Homeward(submitted, start, now []string, back func(string) string, isHomes func(string) bool) Set {
	home, before, after := Parse(submitted), Parse(start), Parse(now)
	names := maps.Clone(before)
	maps.Copy(names, after)
	for name := range names {
		function, isFunction := Function(name)
		switch value := after[name]; {
		case before.has(name) == after.has(name) && before[name] == value:
		case name == "" || name != "JOBRACE" && placement.IsJobVariable(name, now):
		case isFunction && (slices.Contains(softwareFunctions, function) || strings.HasPrefix(function, "jobrace_")):
		case placement.IsHostVariable(name):
			if changed := hostValue(name, home[name], before[name], value, back, isHomes); changed != home[name] {
				home[name] = changed
			}
		case !after.has(name):
			delete(home, name)
		default:
			home[name] = extended(home[name], before[name], value, back)
		}
	}
	return home
}

// extended keeps home's part in a list of folders that the job has added to.
func extended(home, before, now string, back func(string) string) string {
	front, rear, isKept := strings.Cut(":"+now+":", ":"+before+":")
	if !isKept || !strings.Contains(before, "/") {
		return back(now)
	}
	return strings.Trim(back(front)+":"+home, ":") + strings.TrimSuffix(":"+back(rear), ":")
}

// hostValue takes only those of the job's own folders that a variable of the machine has gained.
func hostValue(name, home, before, now string, back func(string) string, isHomes func(string) bool) string {
	if !strings.HasSuffix(name, "PATH") {
		if (name == "VIRTUAL_ENV" || name == "TMPDIR") && isHomes(now) {
			return back(now)
		}
		return home
	}
	var front, rear []string
	old, gained := strings.Split(before, ":"), &front
	for folder := range strings.SplitSeq(now, ":") {
		switch {
		case slices.Contains(old, folder):
			gained = &rear
		case isHomes(folder) || folder != "" && folder[0] != '/':
			*gained = append(*gained, back(folder))
		}
	}
	if home != "" {
		front = append(front, home)
	}
	return strings.Join(slices.Concat(front, rear), ":")
}

// Pairs returns the set as NAME=value, in order.
func (s Set) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, name+"="+s[name])
	}
	return pairs
}
