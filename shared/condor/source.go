package condor

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A Source is what can be told of a submit description without expanding it: whether it may ask for a race,
// where, and which attributes are its own.
type Source struct {
	// Partial says that some of the text could not be read, such as the output of `include command`.
	Partial bool
	// Settings are the lines that set race, race_clusters or a limit on materialization, in order.
	Settings   []Setting
	attributes map[string]bool
	macros     map[string]string
	added      []string
}

// A Setting is one line NAME = VALUE. Where is its file and line number.
type Setting struct{ Name, Value, Where string }

const (
	// maxDescription is the size above which a file is left to the real command.
	maxDescription = 64 << 20
	maxIncludes    = 20
)

// ReadSource reads the description of a command line. input is standard input, if that holds the description.
func ReadSource(line CommandLine, input []byte) Source {
	s := Source{attributes: map[string]bool{}, macros: map[string]string{}}
	arguments := strings.Join(line.Lines, "\n")
	// The arguments may define the names of included files, and may also override the file.
	s.read(arguments, func(int) string { return "the command line" }, 0)
	fromArguments := s.Settings
	s.Settings = nil
	if line.File == "-" {
		s.read(string(input), func(n int) string { return fmt.Sprint("standard input, line ", n) }, 0)
	} else if line.File != "" {
		s.readFile(line.File, 0)
	}
	s.Settings = append(s.Settings, fromArguments...)
	return s
}

// Last returns the last line that sets one of the names.
func (s Source) Last(names ...string) (found Setting, set bool) {
	for _, setting := range s.Settings {
		for _, name := range names {
			if setting.Name == name {
				found, set = setting, true
			}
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
	// Reading a pipe would leave nothing for the real command.
	info, err := os.Stat(name)
	var text []byte
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxDescription && depth < maxIncludes {
		text, _ = os.ReadFile(name)
	}
	s.Partial = s.Partial || text == nil
	s.read(string(text), func(n int) string { return fmt.Sprintf("%s, line %d", name, n) }, depth)
}

func (s *Source) read(text string, where func(line int) string, depth int) {
	number, first, line := 0, 1, ""
	for part := range strings.Lines(text + "\n\n") {
		number++
		if part = strings.TrimSpace(part); !strings.HasPrefix(part, "#") {
			line += strings.TrimSuffix(part, `\`)
			if strings.HasSuffix(part, `\`) {
				continue
			}
		}
		if at := strings.IndexAny(line, "=:"); at > 0 {
			name, value := strings.ToLower(strings.TrimRight(line[:at], " \t@")), strings.TrimSpace(line[at+1:])
			if words := strings.Fields(name); line[at] == ':' && len(words) > 0 && (words[0] == "include" || words[0] == "use") {
				s.include(words, value, depth)
			} else {
				s.assign(Setting{name, value, where(first)})
			}
		}
		first, line = number+1, ""
	}
}

func (s *Source) assign(setting Setting) {
	switch name := Canonical(setting.Name); name {
	case "race", "race_clusters", "max_materialize", "max_idle", "materialize_max_idle":
		s.Settings = append(s.Settings, setting)
	default:
		if attribute, isCustom := strings.CutPrefix(name, "+"); isCustom {
			s.attributes[attribute] = true
		}
		s.macros[setting.Name] = setting.Value
	}
}

func (s *Source) include(words []string, name string, depth int) {
	name = regexp.MustCompile(`\$(ENV)?\(\w+\)`).ReplaceAllStringFunc(name, func(macro string) string {
		kind, key, _ := strings.Cut(strings.TrimSuffix(macro, ")"), "(")
		if value, defined := s.macros[strings.ToLower(key)]; defined && kind == "$" {
			return value
		}
		if kind == "$ENV" {
			return os.Getenv(key)
		}
		return macro
	})
	if words[0] == "use" || strings.Contains(strings.Join(words, " "), "command") || strings.HasSuffix(name, "|") {
		s.Partial = true
		return
	}
	s.readFile(name, depth+1)
}

// Without returns the source for jobs to which these commands are added, whose attributes are then not the description's own.
func (s Source) Without(commands []string) Source {
	s.added = nil
	for _, line := range commands {
		if command, err := ParseCommand(line); err == nil {
			s.added = append(s.added, strings.ToLower(strings.TrimPrefix(command.Name, "+")))
		}
	}
	return s
}
