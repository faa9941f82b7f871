package main

import (
	"fmt"
	"slices"
	"strings"
)

// reserved are the options of qsub by which the backend finds, gates and ends a job.
var reserved = strings.Fields(`-N -b -shell -wd -cwd -o -e -j -r -t -tc -sync -now -notify -ckpt -terse -verify -V -@`)

// settings are a cluster's `options`.
type settings struct {
	// words are for qsub. limits holds the resources that they request.
	words  []string
	limits map[string]string
	queue  string
	// environment is that of -pe, which is given without a number of slots.
	environment string
}

func readSettings(options []string) (settings, error) {
	s := settings{limits: map[string]string{}}
	var words []string
	for _, option := range options {
		// The federation file splits only the options of one letter from their values.
		if strings.HasPrefix(option, "-") {
			words = append(words, strings.Fields(option)...)
		} else {
			words = append(words, option)
		}
	}
	for i := 0; i < len(words); i++ {
		name, value := words[i], ""
		if i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		switch {
		case slices.Contains(reserved, name):
			return s, fmt.Errorf("jobrace sets qsub's %s itself; remove it from `options`", name)
		case strings.HasPrefix(name, "--"):
			return s, fmt.Errorf("%s is no option of qsub; write `options` as in [-P lab, -l h_rt=1:00:00]", name)
		case value == "" && (name == "-pe" || name == "-l" || name == "-q"):
			return s, fmt.Errorf("%s in `options` lacks its value", name)
		case name == "-pe":
			s.environment = value
			if i++; i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				return s, fmt.Errorf("the job's CPUs are its slots; write only `-pe %s` in `options`", value)
			}
			continue
		case name == "-q":
			s.queue = value
			i++
			continue
		case name == "-l":
			for request := range strings.SplitSeq(value, ",") {
				resource, amount, _ := strings.Cut(request, "=")
				s.limits[resource] = amount
			}
		}
		s.words = append(s.words, name)
	}
	return s, nil
}

// requests reports whether the options ask for any of these resources.
func (s settings) requests(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, set := s.limits[name]; return set })
}
