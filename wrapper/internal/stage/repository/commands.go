package repository

import (
	"regexp"
	"slices"
	"strings"
)

// A command is a call of git in some code: its subcommand and arguments, without quotes.
// It is empty if the code computes them.
type command []string

const (
	quoted = `'[^'\n]*'|"[^"\n]*"`
	// lookAround bounds what is read before and after each mention, so that one long line is quick too.
	lookAround = 1000
)

var (
	mention = regexp.MustCompile(`(?:^|[^\w.+@/$-]|/bin/)(git)\b`)
	word    = regexp.MustCompile(`^(?:[ \t]|\\\r?\n)+((?:\$\([^()]*\)|` + quoted +
		"|\\\\[^\r\n]|[^\\s'\"`;|&()<>\\\\])+)")
	// element matches the next argument in a list such as Python's ["git", "log"] or R's "git", c("log").
	element = regexp.MustCompile(`^\s*,\s*(?:(?:args\s*=\s*)?c\(|\[)?\s*([fr]?(?:` + quoted + `)|[^,\])]+)`)
	keyword = regexp.MustCompile(`^\w+\s*=`)
	joined  = regexp.MustCompile(`^\s*,?\s*[\])]\s*\+`)
	// separator ends what comes before a command. What is left of the line then shows whether it is one.
	separator = regexp.MustCompile("^.*(?:[;|&`]|\\$\\()")
	starts    = regexp.MustCompile(`^\s*(?:(?:if|then|else|do|!|\{|\(|srun|time|exec)\s+)*(?:\S*/bin/)?$`)
	speaks    = regexp.MustCompile(`(?:^|\s)#|\b(?:echo|printf?|println|cat|message|raise|help|info|warn|warning|` +
		`debug|error|write)\b`)
	runs = regexp.MustCompile(`(?i)\b(?:system2?|run|call|check_call|check_output|popen|get\w*output|exec\w*|` +
		`shell|split|Cmd)\s*\(`)
	// library matches what GitPython is asked to do.
	library = regexp.MustCompile(`\.git\.([a-z_]+)\(([^()]*)|\.(is_dirty|untracked_files|iter_commits|index\.commit)\b`)
	literal = regexp.MustCompile(quoted)
	unquote = strings.NewReplacer(`"`, "", "'", "")

	subcommands = strings.Fields(`add am annotate annex apply archive bisect blame branch bundle cat-file check-ignore
		checkout cherry cherry-pick clean clone commit config count-objects describe diff diff-files diff-index
		diff-tree fetch for-each-ref format-patch fsck gc grep hash-object init lfs log ls-files ls-remote ls-tree
		merge merge-base mv name-rev notes pull push rebase reflog remote reset restore rev-list rev-parse revert rm
		shortlog show show-branch show-ref sparse-checkout stash status submodule switch symbolic-ref tag
		update-index update-ref whatchanged worktree write-tree`)
	libraryCalls = map[string]command{
		"is_dirty": {"diff"}, "untracked_files": {"status", "-s"}, "iter_commits": {"log"}, "index.commit": {"commit"},
	}
)

// commands finds the calls of git in code of any language. It passes over messages that merely speak of one.
func commands(code string) (found []command) {
	if !strings.Contains(code, "git") {
		return nil
	}
	for _, at := range mention.FindAllStringSubmatchIndex(code, -1) {
		before, after := code[max(0, at[2]-lookAround):at[2]], code[at[3]:min(len(code), at[3]+lookAround)]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		if c, isCall := commandAt(before, after); isCall {
			found = append(found, c)
		}
	}
	if !strings.Contains(code, "import git") && !strings.Contains(code, "from git import") {
		return found
	}
	found = append(found, command{"rev-parse", "HEAD"})
	for _, m := range library.FindAllStringSubmatch(code, -1) {
		c, isKnown := libraryCalls[m[3]]
		if !isKnown {
			c = command{strings.ReplaceAll(m[1], "_", "-")}
			for _, argument := range literal.FindAllString(m[2], -1) {
				c = append(c, unquote.Replace(argument))
			}
		}
		found = append(found, c)
	}
	return found
}

// commandAt judges the word git by the rest of its line before it, and by the code after it.
func commandAt(before, after string) (c command, isCall bool) {
	quote, lead := openQuote(before), separator.ReplaceAllString(before, "")
	if speaks.MatchString(lead) && !runs.MatchString(lead) {
		return nil, false
	}
	isSure := starts.MatchString(lead) && quote == ""
	if rest, isWhole := strings.CutPrefix(after, quote); quote != "" && isWhole {
		c, rest = elements(rest)
		isSure = runs.MatchString(lead) && len(c) > 0
		if joined.MatchString(rest) {
			c, isSure = append(c, "$more"), strings.HasSuffix(lead, "["+quote) || runs.MatchString(lead)
		}
	} else {
		if quote != "" {
			after, _, _ = strings.Cut(after, quote)
		}
		c = words(after)
		if quote != "" && runs.MatchString(lead) && strings.HasSuffix(lead, quote) {
			if isSure = true; strings.HasSuffix(after, " ") {
				c = append(c, "$more")
			}
		}
	}
	for len(c) > 0 && strings.HasPrefix(c[0], "-") {
		if slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree"}, c[0]) && len(c) > 1 {
			c = c[1:]
		}
		c = c[1:]
	}
	if len(c) == 0 || strings.HasPrefix(c[0], "=") {
		return nil, false
	}
	return c, isSure || slices.Contains(subcommands, c[0])
}

// openQuote returns the quotation mark that is open at the end of a line's start. A substitution starts afresh.
func openQuote(text string) string {
	var open string
	var outer []string
	for i := 0; i < len(text); i++ {
		switch c := text[i : i+1]; {
		case c == `\`:
			i++
		case open != "'" && strings.HasPrefix(text[i:], "$("):
			outer, open = append(outer, open), ""
		case open == "" && c == ")" && len(outer) > 0:
			outer, open = outer[:len(outer)-1], outer[len(outer)-1]
		case c == open:
			open = ""
		case open == "" && (c == `"` || c == "'"):
			open = c
		}
	}
	return open
}

// words returns the shell words that text starts with.
func words(text string) (all []string) {
	for m := word.FindStringSubmatch(text); m != nil && m[1][0] != '#'; m = word.FindStringSubmatch(text) {
		text = text[len(m[0]):]
		if isDescriptor := len(m[1]) == 1 && strings.HasPrefix(text, ">"); !isDescriptor {
			all = append(all, unquote.Replace(m[1]))
		}
	}
	return all
}

// elements returns the rest of a list, with a $ before each expression, and what follows it.
func elements(text string) (all []string, rest string) {
	for m := element.FindStringSubmatch(text); m != nil; m = element.FindStringSubmatch(text) {
		value := strings.TrimSpace(m[1])
		if value == "" || keyword.MatchString(value) {
			break
		}
		text = text[len(m[0]):]
		if inner := literal.FindString(value); inner == "" || len(inner) < len(value)-1 {
			all = append(all, "$"+value)
		} else if inner = unquote.Replace(inner); len(all) == 0 {
			// R's system2 takes all the arguments in one string.
			all = strings.Fields(inner)
		} else {
			all = append(all, inner)
		}
	}
	return all, text
}
