package repository

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/wrapper/internal/stage/secret"
)

// settings are git's configuration from all of its files, in the order in which later ones prevail.
type settings []setting

type setting struct{ key, value string }

var (
	// harmless matches the keys that shape an answer, and name no program, file or credential.
	harmless = regexp.MustCompile(`^(` + strings.Join([]string{
		`core\.(filemode|symlinks|autocrlf|eol|safecrlf|quotepath|whitespace|bigfilethreshold)`,
		`status\.(short|branch|aheadbehind|relativepaths|showuntrackedfiles|renames|renamelimit)`,
		`diff\.(algorithm|context|interhunkcontext|indentheuristic|noprefix|mnemonicprefix|srcprefix|dstprefix)`,
		`diff\.(relative|renames|renamelimit|ignoresubmodules|suppressblankempty|.+\.(x?funcname|binary))`,
		`log\.(abbrevcommit|date|decorate|mailmap)|format\.pretty|pretty\..+|i18n\.\w+encoding`,
		`color\..+|advice\.statushints|tag\.sort|branch\.sort|user\.(name|email)`,
		`branch\..+\.merge|remote\..+\.fetch|submodule\..+\.ignore|extensions\.objectformat`,
	}, "|") + `)$`)
	// ofThisMachine matches those that are right only for home's own files.
	ofThisMachine = regexp.MustCompile(`^core\.(ignorecase|precomposeunicode|trustctime|checkstat|sparsecheckout)$`)
	address       = regexp.MustCompile(`^(remote\..+\.(push)?url|branch\..+\.remote)$`)
	upstreamKeys  = regexp.MustCompile(`^(branch\..+\.(remote|merge)|remote\..+\.fetch)$`)

	// defaults are spelled out, so that the user's settings on a peer do not take their place.
	defaults = settings{
		{"core.autocrlf", "false"}, {"core.quotepath", "true"}, {"status.showuntrackedfiles", "normal"},
		{"status.short", "false"}, {"status.branch", "false"}, {"diff.algorithm", "default"}, {"diff.context", "3"},
		{"diff.noprefix", "false"}, {"diff.mnemonicprefix", "false"}, {"diff.renames", "true"},
		{"log.abbrevcommit", "false"}, {"log.date", "default"}, {"log.decorate", "auto"},
		{"log.showsignature", "false"}, {"format.pretty", "medium"}, {"color.ui", "auto"},
		{"core.bare", "false"}, {"core.excludesfile", os.DevNull}, {"core.hookspath", os.DevNull},
		{"core.fsmonitor", ""}, {"core.untrackedcache", "false"}, {"core.splitindex", "false"}, {"gc.auto", "0"},
	}
)

func readSettings(ctx context.Context, g git) (all settings, err error) {
	output, err := g.run(ctx, "config", "--list", "-z")
	for _, record := range records(output, "\x00") {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		all = append(all, setting{key, value})
	}
	return all, err
}

func (s settings) get(key string) string {
	for _, one := range slices.Backward(s) {
		if one.key == key {
			return one.value
		}
	}
	return ""
}

func (s settings) isOn(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(s.get(key)))
}

func (s settings) matching(keys *regexp.Regexp) settings {
	return slices.DeleteFunc(slices.Clone(s), func(one setting) bool { return !keys.MatchString(one.key) })
}

// carried returns what the draft and the abridged folder have in common.
func (s source) carried() settings {
	kept := slices.Concat(defaults, s.settings.matching(harmless))
	for _, one := range s.settings.matching(address) {
		kept = append(kept, setting{one.key, withoutLogin(s.settings.rewritten(one.value))})
	}
	kept = slices.DeleteFunc(kept, func(one setting) bool { return secret.InCode(one.value) })
	version := "0"
	if kept.get("extensions.objectformat") != "" {
		version = "1"
	}
	kept = append(kept, setting{"core.repositoryformatversion", version})
	if s.short != "" {
		// Git would choose the length by the number of objects.
		kept = append(kept, setting{"core.abbrev", strconv.Itoa(len(s.short))})
	}
	return kept
}

// rewritten applies the longest url.BASE.insteadOf that fits.
func (s settings) rewritten(url string) string {
	result, longest := url, 0
	for _, one := range s {
		base, isRule := strings.CutSuffix(one.key, ".insteadof")
		if rest, fits := strings.CutPrefix(url, one.value); isRule && fits && len(one.value) > longest {
			result, longest = strings.TrimPrefix(base, "url.")+rest, len(one.value)
		}
	}
	return result
}

// login matches an address up to its host. A password may hold any character, so it ends at the last @.
var login = regexp.MustCompile(`^(?s)(?:(.*?://)(.*)@|([^/]*)@)`)

// withoutLogin drops the user, the password and any query. It keeps SSH's git@, which is the same for everyone.
func withoutLogin(url string) string {
	if m := login.FindStringSubmatch(url); m != nil && m[2]+m[3] != "git" {
		url = m[1] + url[len(m[0]):]
	}
	url, _, _ = strings.Cut(url, "?")
	return url
}

var escaped = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// String returns a configuration file.
func (s settings) String() string {
	var text strings.Builder
	for _, one := range s {
		last := strings.LastIndexByte(one.key, '.')
		section, subsection, isNested := strings.Cut(one.key[:last], ".")
		if isNested {
			section += ` "` + escaped.Replace(subsection) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", section, one.key[last+1:], escaped.Replace(one.value))
	}
	return text.String()
}

// userFile returns the file that a key names, or the one that git reads without it.
func (s source) userFile(key, base string) string {
	name, home := s.settings.get(key), os.Getenv("HOME")
	if name == "" {
		return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", base)
	}
	if rest, isInHome := strings.CutPrefix(name, "~/"); isInHome {
		return filepath.Join(home, rest)
	}
	return s.absolute(name)
}
