package repository

import (
	"regexp"
	"slices"
	"strings"
)

// A Topic is a set of the things that a command may ask about.
type Topic uint

const (
	identity       Topic = 1 << iota // HEAD, refs and remotes
	lastCommit                       // HEAD's author, message and parents
	distances                        // how far HEAD is from a tag or its upstream branch
	changedNames                     // which tracked files have changed
	untrackedNames                   // which files are not tracked
	patches                          // how files have changed
	narrative                        // what the long form of git status adds
	everything     = narrative<<1 - 1
)

const (
	// revision matches a ref or an id, which a variable may hold, but no way back from it.
	revision = `(?:[^-~^:@ ][^~^:@ ]*)?(?:@\{(?:u|upstream)\})?(?:\^\{\w*\})?`
	format   = `--(?:pretty|format|date|abbrev|decorate|color|encoding)(?:=\S*)?|--oneline|--abbrev-commit|` +
		`--no-(?:color|decorate|patch|notes|show-signature|abbrev)|-s|--quiet|-z|HEAD`
	statusForms = `-[sbz]*(?:u\w*)?|--(?:short|branch|long|porcelain|untracked-files|ignore-submodules)\S*`
	justOne     = `-1|-n1|--max-count=1`
	// paths matches what follows --, and before it a name that no revision is likely to have.
	paths     = `--(?: .*)?|\.|\S+/|[\w/-]+\.[a-zA-Z]+`
	comparing = `HEAD|--?[a-zA-Z]\S*|` + paths
)

// answered holds, for each subcommand, the arguments with which an abridged folder answers as the whole one does.
var answered = map[string]*regexp.Regexp{
	"rev-parse": anyOf(`--(?:short|abbrev-ref)(?:=\S+)?|-q|--(?:verify|quiet|symbolic|symbolic-full-name|git-dir|` +
		`show-(?:toplevel|prefix|cdup)|is-inside-work-tree|is-bare-repository)|` + revision),
	"describe":     anyOf(`--(?:tags|always|long|exact-match)|--(?:dirty|broken|abbrev)(?:=\S*)?|HEAD`),
	"status":       anyOf(statusForms + `|` + paths),
	"diff":         anyOf(comparing),
	"diff-index":   anyOf(comparing),
	"diff-files":   anyOf(comparing),
	"log":          oneAmong(justOne, format),
	"rev-list":     oneAmong(justOne, format),
	"show":         oneAmong(`-s|--no-patch|--quiet`, format+`|`+justOne),
	"branch":       anyOf(`--(?:show-current|list|all|no-color)|-a|-r`),
	"tag":          anyOf(`-l|--list|--points-at(?:[ =]HEAD)?`),
	"symbolic-ref": anyOf(`--short|-q|--quiet|HEAD`),
	"remote":       regexp.MustCompile(`^(?: -v| --verbose| get-url(?: \S+)+)?$`),
	"config":       regexp.MustCompile(`^(?: --get| get)? (?:remote\.\S+\.url|user\.name|user\.email)$`),
	"ls-files":     anyOf(`-[zcmdos]|--(?:cached|modified|deleted|others|exclude-standard|full-name)|[^- ]\S*|--`),
	"update-index": oneAmong(`--refresh`, `-q`),
}

// elsewhere matches the commands that are not about the repository at hand.
var elsewhere = regexp.MustCompile(`^(?:version|help\b.*|(?:clone|ls-remote) .*(?:://|\w@[\w.-]+:).*)$`)

func anyOf(arguments string) *regexp.Regexp {
	return regexp.MustCompile(`^(?: (?:` + arguments + `))*$`)
}

func oneAmong(needed, others string) *regexp.Regexp {
	return regexp.MustCompile(`^(?: (?:` + others + `))* (?:` + needed + `)(?: (?:` + others + `|` + needed + `))*$`)
}

// Beyond returns the first git command in the code that changes the repository, or that an abridged folder might
// answer differently, or "". One whose subcommand is computed or an alias counts.
func Beyond(code string) string {
	for _, c := range commands(code) {
		if c.topics() != 0 && !c.isAnswered() {
			// The start is enough to find it by, and the rest may be private.
			if len(c) == 1 {
				return "git " + c[0]
			}
			return "git " + c[0] + " " + withoutLogin(c[1])
		}
	}
	return ""
}

var spelling = strings.NewReplacer(" -n 1", " -n1", " --max-count 1", " -n1", " --format ", " --format=")

// arguments returns each argument after a space, and with none inside.
func (c command) arguments() string {
	var text string
	for _, argument := range c[1:] {
		text += " " + strings.Join(strings.Fields(argument), "_")
	}
	return spelling.Replace(text)
}

func (c command) isAnswered() bool {
	pattern := answered[c[0]]
	if c[0] == "ls-files" && c.has("-o", "--others") && !c.has("--exclude-standard") {
		return false
	}
	return pattern != nil && pattern.MatchString(c.arguments())
}

// has reports whether an argument starts with one of the prefixes.
func (c command) has(prefixes ...string) bool {
	arguments := c.arguments()
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.Contains(arguments, " "+prefix) })
}

func (c command) topics() Topic {
	when := func(holds bool, t Topic) Topic {
		if holds {
			return t
		}
		return 0
	}
	switch c[0] {
	case "describe":
		return identity | distances | when(c.has("--dirty", "--broken"), changedNames)
	case "status":
		isTrackedOnly := slices.Contains(c, "-uno") || slices.Contains(c, "--untracked-files=no")
		return identity | distances | changedNames | when(!isTrackedOnly, untrackedNames) |
			when(!c.has("-s", "-z", "--short", "--porcelain"), narrative)
	case "ls-files":
		return identity | when(c.has("-m", "-d", "--modified", "--deleted"), changedNames) |
			when(c.has("-o", "--others"), untrackedNames)
	case "diff", "diff-index", "diff-files":
		return identity | changedNames | patches
	case "log", "show", "rev-list":
		return identity | lastCommit
	case "branch":
		return identity | when(!c.has("--show-current"), narrative)
	}
	if elsewhere.MatchString(strings.Join(c, " ")) {
		return 0
	}
	return identity | when(!c.isAnswered(), everything)
}
