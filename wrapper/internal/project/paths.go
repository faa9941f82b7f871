package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Absolute returns the path that a user has written in a project's file or in a job. It expands ~ and this process's
// variables, with $$ for a dollar sign, and starts a relative path from dir.
func Absolute(dir, written string) (string, error) {
	var mistake error
	name := written
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = "${HOME}" + name[1:]
	}
	name = os.Expand(name, func(variable string) string {
		if variable == "$" {
			return variable
		}
		value := os.Getenv(variable)
		if value == "" {
			mistake = cmp.Or(mistake, fmt.Errorf("$%s is not set when the job is submitted", variable))
		}
		return value
	})
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	isPattern := strings.ContainsAny(strings.ReplaceAll(written, "${", ""), "*?[{%,")
	switch {
	case mistake != nil:
	case isPattern && !exists(name):
		mistake = errors.New("it is taken as one name, not as a pattern or a list; name each path, or their folder")
	case strings.HasPrefix(written, "~") && !strings.HasPrefix(written+"/", "~/") && !exists(name):
		mistake = errors.New("~ stands only for your own home folder; write the whole path")
	default:
		return filepath.Clean(name), nil
	}
	return "", fmt.Errorf("%q: %w", written, mistake)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// physical returns where a path leads, whether or not its end exists. It is empty for a loop of links.
func physical(name string) string {
	const mostLinks = 40
	rest := ""
	for links := 0; links < mostLinks; {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			return filepath.Join(resolved, rest)
		}
		target, err := os.Readlink(name)
		folder, base := filepath.Split(strings.TrimRight(name, "/"))
		switch {
		case err != nil:
			name, rest = strings.TrimRight(folder, "/"), filepath.Join(base, rest)
			name = cmp.Or(name, "/")
		case filepath.IsAbs(target):
			name, links = target, links+1
		default:
			// Joining would take out a .. that follows a link.
			name, links = folder+target, links+1
		}
	}
	return ""
}
