package condor

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
)

// A Source is what can be told of a submit description without expanding it: whether it may ask for a race,
// where, and which attributes are its own.
type Source struct {
	// Partial says that some of the text could not be read, such as the output of `include command`.
	Partial bool
	// Settings are the lines that set one of jobrace's commands or a limit on materialization, in order.
	Settings   []Setting
	attributes map[string]bool
	macros     map[string]string
	added      []string
	// made holds the attributes that the lines unknown to jobrace make. untried says that this could not be found out.
	made    map[string]bool
	untried bool
	// filesRead and bytesRead count the description and all that it includes against the limits.
	filesRead, bytesRead int
}

// A Setting is one line NAME = VALUE. Where is its file and line number.
type Setting struct{ Name, Value, Where string }

// MaxDescription is how many bytes of a description are read, with all that it includes.
// The rest is left to the real command.
const MaxDescription = 64 << 20

const (
	maxIncludeDepth = 20
	maxFiles        = 1000
	// maxFileName is the longest path that Linux opens.
	maxFileName = 4096
)

// ReadSource reads the description of a command line. input is standard input, if that holds the description.
func ReadSource(line CommandLine, input []byte) Source {
	s := Source{attributes: map[string]bool{}, macros: map[string]string{}}
	arguments := strings.Join(line.Lines, "\n")
	// The arguments may define the names of included files, and may also override the file.
	s.read(arguments, func(int) string { return "the command line" }, 0)
	fromArguments := s.Settings
	s.Settings = nil
	switch {
	case line.File == "-" && len(input) > MaxDescription:
		s.Partial = true
	case line.File == "-":
		s.bytesRead += len(input)
		s.read(string(input), func(n int) string { return fmt.Sprint("standard input, line ", n) }, 0)
	case line.File != "":
		s.readFile(line.File, 0)
	}
	s.Settings = append(s.Settings, fromArguments...)
	return s
}

// Last returns the last line that sets one of the names.
func (s Source) Last(names ...string) (found Setting, set bool) {
	for _, setting := range s.Settings {
		if slices.Contains(names, setting.Name) {
			found, set = setting, true
		}
	}
	return found, set
}

// MayRace reports false only if the description is sure not to ask for a race.
func (s Source) MayRace() bool {
	for _, setting := range s.Settings {
		if setting.Name == "race" && !IsFalse(setting.Value) {
			return true
		}
	}
	return s.Partial
}

func (s *Source) readFile(name string, depth int) {
	s.filesRead++
	if s.filesRead > maxFiles || depth >= maxIncludeDepth {
		s.Partial = true
		return
	}
	text, err := smallfile.Read(name, int64(MaxDescription-s.bytesRead))
	s.Partial, s.bytesRead = s.Partial || err != nil, s.bytesRead+len(text)
	s.read(string(text), func(n int) string { return fmt.Sprintf("%s, line %d", name, n) }, depth)
}

func (s *Source) read(text string, where func(line int) string, depth int) {
	number, first := 0, 1
	var joined strings.Builder
	for part := range strings.Lines(text + "\n\n") {
		number++
		part = strings.TrimSpace(part)
		if !strings.HasPrefix(part, "#") {
			joined.WriteString(strings.TrimSuffix(part, `\`))
			if strings.HasSuffix(part, `\`) {
				continue
			}
		}
		line := joined.String()
		if at := strings.IndexAny(line, "=:"); at > 0 {
			name, value := strings.ToLower(strings.TrimRight(line[:at], " \t@")), strings.TrimSpace(line[at+1:])
			words := strings.Fields(name)
			if line[at] == ':' && len(words) > 0 && (words[0] == "include" || words[0] == "use") {
				s.include(words, value, depth)
			} else {
				s.assign(name, value, func() string { return where(first) })
			}
		}
		first = number + 1
		joined.Reset()
	}
}

// assign takes a name in lower case.
func (s *Source) assign(name, value string, where func() string) {
	switch name {
	case "race", "race_clusters", "race_send", "race_fetch", "race_retry",
		"max_materialize", "max_idle", "materialize_max_idle":
		s.Settings = append(s.Settings, Setting{name, value, where()})
	case "+race_clusters", "my.race_clusters", "+race_send", "my.race_send", "+race_fetch", "my.race_fetch":
		s.Settings = append(s.Settings, Setting{strings.Replace(name, "my.", "+", 1), value, where()})
	default:
		if attribute, isCustom := customName(name); isCustom {
			s.attributes[attribute] = true
		}
		s.macros[name] = value
	}
}

func (s *Source) include(words []string, name string, depth int) {
	if s.filesRead >= maxFiles || len(name) > maxFileName {
		s.Partial = true
		return
	}
	name = regexp.MustCompile(`\$(ENV)?\(\w+\)`).ReplaceAllStringFunc(name, func(macro string) string {
		kind, key, _ := strings.Cut(strings.TrimSuffix(macro, ")"), "(")
		value, defined := s.macros[strings.ToLower(key)]
		if kind == "$ENV" {
			value, defined = os.Getenv(key), true
		}
		if !defined || len(value) > maxFileName {
			return macro
		}
		return value
	})
	if words[0] == "use" || strings.Contains(strings.Join(words, " "), "command") || strings.HasSuffix(name, "|") {
		s.Partial = true
		s.filesRead++
		return
	}
	s.readFile(name, depth+1)
}

// Without returns the source for jobs to which these commands are added,
// whose attributes are then not the description's own.
func (s Source) Without(commands []string) Source {
	s.added = nil
	for _, line := range commands {
		if command, err := ParseCommand(line); err == nil {
			s.added = append(s.added, strings.ToLower(strings.TrimPrefix(command.Name, "+")))
		}
	}
	return s
}
