package needs

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

// These bound the search for one job. Of a larger folder, only the names that are spelt out are looked for.
const (
	maxFolders  = 64
	maxListed   = 2000
	maxSettings = 64
)

// loaders holds the words for what reads a file without being told its name. Other settings are named after
// their program, as kaggle.json and .npmrc are.
var loaders = map[string]string{
	".env":      "dotenv decouple environs basesettings pipenv",
	".Renviron": "R rscript",
	".npmrc":    "npx yarn pnpm",
	".s3cfg":    "s3cmd",
	".aws":      "boto3",
	".pypirc":   "twine",
}

// A search resolves a job's mentions, each from every folder that the job may be in or may join it to.
type search struct {
	*Code
	mentions  mentions
	variables map[string]string
	folders   []string
	uses      map[string]bool
	settings  []jobcode.Text
}

// findUses also returns the settings that the job names, which may name more.
func (c *Code) findUses() (uses []string, settings []jobcode.Text) {
	s := search{Code: c, mentions: mentions{}, variables: environ.Parse(c.job.Env), uses: map[string]bool{}}
	for name, value := range s.variables {
		_, isFunction := environ.Function(name)
		if !isFunction && !placement.IsHostVariable(name) && !placement.IsJobVariable(name, nil) {
			s.mentions.add(value, s.variables, c.names[name])
		}
	}
	s.variables["PWD"] = c.job.Dir
	s.enter(c.job.Dir)
	for _, text := range c.texts {
		s.mentions.read(text, s.variables)
		if text.Path != "" {
			s.uses[escaped(text.Path)] = true
			s.enter(path.Dir(text.Path))
		}
	}
	for _, input := range append([]string{c.job.Stdin.Expand("*", "*")}, c.job.Inputs...) {
		s.mentions[input] = true
	}
	if s.mentions[wholeTree] {
		s.uses[escaped(c.job.Dir)] = true
	}
	delete(s.mentions, wholeTree)
	delete(s.mentions, "")
	for read := -1; read < len(s.settings); {
		read = len(s.settings)
		s.lookIn("/")
		for i := 0; i < len(s.folders); i++ {
			s.lookIn(s.folders[i])
		}
	}
	return slices.Sorted(maps.Keys(s.uses)), s.settings
}

// isNear reports whether a path lies in a folder that is copied without the user's having listed it.
func (s *search) isNear(name string) bool {
	return slices.ContainsFunc(append([]string{s.job.Dir, s.job.SubmitDir}, s.job.Inputs...), func(folder string) bool {
		_, inside := placement.Inside(folder, name)
		return inside && folder != ""
	})
}

func (s *search) enter(folder string) {
	if len(s.folders) < maxFolders && !slices.Contains(s.folders, folder) && s.isNear(folder) {
		s.folders = append(s.folders, folder)
	}
}

func namesIn(folder string) []string {
	file, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(maxListed)
	slices.Sort(names)
	return names
}

// lookIn resolves the relative mentions from a folder, or from "/" the absolute ones.
func (s *search) lookIn(folder string) {
	var names []string
	if folder != "/" {
		names = namesIn(folder)
	}
	for _, word := range slices.Sorted(maps.Keys(s.mentions)) {
		full, standsAlone := path.Join(folder, word), s.mentions[word]
		first, _, _ := strings.Cut(word, "/")
		_, isListed := slices.BinarySearch(names, first)
		isPattern := strings.ContainsAny(word, "*?[")
		isUnlisted := len(names) == maxListed || folder == "/" || first == ".."
		switch {
		case path.IsAbs(word) != (folder == "/") || !s.isNear(full):
		case isPattern && standsAlone:
			fits := func(name string) bool { return matches(first, name) }
			if isUnlisted || first == "**" || slices.ContainsFunc(names, fits) {
				s.uses[path.Join(escaped(folder), word)] = true
			}
		case isListed || isUnlisted && standsAlone:
			s.use(full, standsAlone)
		}
	}
	for _, name := range names {
		if s.isImplied(name) {
			s.use(path.Join(folder, name), true)
		}
	}
}

// isImplied reports whether the job has a program that looks for a file of this name, or names it without its ending.
func (s *search) isImplied(name string) bool {
	if strings.HasPrefix(name, ".env") {
		name = ".env"
	}
	words := strings.Fields(loaders[name])
	if s.firstOf(words) != "" || slices.ContainsFunc(words, func(word string) bool { return s.mentions[word] }) {
		return true
	}
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	if name[0] == '.' {
		stem = strings.TrimSuffix(stem, "rc")
	}
	return name != ".env" && isSettings(name) && s.mentions[stem]
}

func isSettings(name string) bool { return secret.IsSettings(name) || path.Ext(name) == ".json" }

func (s *search) use(name string, standsAlone bool) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		if above := path.Dir(name); standsAlone && above != s.job.Dir {
			// The program may add the rest of the name.
			s.uses[escaped(name)+"*"] = true
		}
		return
	case info.IsDir():
		s.enter(name)
		if !standsAlone || name == s.job.Dir {
			return
		}
	case !s.uses[escaped(name)]:
		s.readSettings(name)
	}
	s.uses[escaped(name)] = true
	if target, err := filepath.EvalSymlinks(name); err == nil {
		s.uses[escaped(target)] = true
	}
}

// readSettings also reads a list of files. A dot-file sets variables, and uses none.
func (s *search) readSettings(name string) {
	base := path.Base(name)
	isList := slices.Contains([]string{".txt", ".csv", ".tsv", ".list"}, path.Ext(base))
	if len(s.settings) == maxSettings || base[0] == '.' || !isList && !isSettings(base) {
		return
	}
	content, isSmall := readSmall(name)
	switch {
	case !isSmall:
	case isList:
		s.settings = append(s.settings, jobcode.Text{Path: name})
		for _, word := range splitWords(content) {
			if _, known := s.mentions[word]; !known && path.Ext(word) != "" {
				s.mentions[word] = false
			}
		}
	default:
		s.settings = append(s.settings, jobcode.Text{Path: name, Content: content})
		s.mentions.read(jobcode.Text{Path: name, Content: content}, s.variables)
	}
}

var escaped = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace

// matches is path.Match for one name, in which, as in the shell, only a dot matches a leading dot.
func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched && (name[0] != '.' || pattern[0] == '.')
}

// Covers reports whether a pattern of Code.Uses matches a path, a folder above it, or something below it.
func Covers(pattern, name string) bool {
	return covers(strings.Split(pattern, "/")[1:], strings.Split(name, "/")[1:])
}

func covers(pattern, parts []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case len(parts) == 0:
		return !strings.ContainsAny(strings.Join(pattern, ""), "*?")
	case pattern[0] == "**":
		return covers(pattern[1:], parts) || covers(pattern, parts[1:])
	}
	return parts[0] != "" && matches(pattern[0], parts[0]) && covers(pattern[1:], parts[1:])
}
