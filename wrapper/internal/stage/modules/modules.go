// Package modules compares the names of environment modules between sites. It does no I/O.
package modules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// List is a command that prints the modules that can be loaded, for Parse. It prints none where there is no such thing.
const List = `{ module -t avail 2>&1; } 2>/dev/null; :`

var listed = regexp.MustCompile(`^([^\s(:]*[^\s(:/])(\(.*\))?( +<.*>)?\s*$`)

// Parse returns the modules in List's output, without its headings and marks.
func Parse(output string) (names []string) {
	for line := range strings.Lines(output) {
		if match := listed.FindStringSubmatch(line); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// Meant returns the module that a name has loaded, given $LOADEDMODULES, or "" if none is like it.
// A name may lack its version, or the end of that.
func Meant(name, loaded string) string {
	all := strings.Split(loaded, ":")
	if slices.Contains(all, name) {
		return name
	}
	for _, module := range slices.Backward(all) {
		rest, found := strings.CutPrefix(module, name)
		if found && (rest[0] == '/' || strings.Contains(name, "/") && strings.ContainsRune(".-_", rune(rest[0]))) {
			return module
		}
	}
	return ""
}

var (
	versionStart = regexp.MustCompile(`[/-]v?[0-9]`)
	numbers      = regexp.MustCompile(`[0-9]+`)
	release      = regexp.MustCompile(`^[0-9]+(\.[0-9]+)*[a-z]?`)
)

// split returns the software's name, less any category before it, and its version.
func split(module string) (name, version string) {
	name = strings.ToLower(module)
	if at := versionStart.FindStringIndex(name); at != nil {
		name, version = name[:at[0]], name[at[1]-1:]
	}
	return name[strings.LastIndexByte(name, '/')+1:], version
}

// stem makes anaconda3 and Anaconda, or open-mpi and OpenMPI, alike.
func stem(name string) string {
	return strings.TrimRightFunc(strings.NewReplacer("-", "", "_", "").Replace(name), unicode.IsDigit)
}

// Nearest returns the available module that is most like one, or "" if none is of the same software.
// isSame says that only their spelling or their toolchains differ.
func Nearest(module string, available []string) (nearest string, isSame bool) {
	name, version := split(module)
	var least []int
	for _, candidate := range available {
		theirName, theirVersion := split(candidate)
		if stem(theirName) != stem(name) {
			continue
		}
		far := slices.Concat([]int{unless(theirName == name)}, distance(version, theirVersion))
		if far = append(far, unless(candidate == module)); least == nil || slices.Compare(far, least) < 0 {
			nearest, least = candidate, far
			isSame = version != "" && theirName == name &&
				release.FindString(version) == release.FindString(theirVersion)
		}
	}
	return nearest, isSame
}

// distance goes by the first number that differs, and prefers a later version to an earlier one that is as near.
// Where ours has no number, the latest is nearest.
func distance(ours, theirs string) []int {
	const compared = 6
	far := make([]int, compared)
	want, have := numbers.FindAllString(ours, compared), numbers.FindAllString(theirs, compared)
	differs := false
	for i, text := range have {
		number, _ := strconv.Atoi(text)
		if differs || i >= len(want) {
			far[i] = -number
			continue
		}
		wanted, _ := strconv.Atoi(want[i])
		far[i], differs = 2*max(number-wanted, wanted-number)+unless(number >= wanted), number != wanted
	}
	for i := len(have); i < len(want) && !differs; i++ {
		far[i] = 1 << 30
	}
	return far
}

func unless(good bool) int {
	if good {
		return 0
	}
	return 1
}
