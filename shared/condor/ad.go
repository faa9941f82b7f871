// Package condor reads and writes HTCondor's syntax: job ads, submit descriptions and condor_submit's
// command line. It expands no macros; the real command does that.
package condor

import (
	"iter"
	"maps"
	"strconv"
	"strings"

	"jobrace/shared/shell"
)

// An Ad is a ClassAd as HTCondor's commands print it in their long form. Names are not case-sensitive.
type Ad map[string]Attribute

// An Attribute is a name as it was spelt, and the text of its expression.
type Attribute struct{ Name, Expression string }

// ParseAds reads ads that are separated by empty lines. It passes over lines that set no attribute.
func ParseAds(text string) []Ad {
	var ads []Ad
	open := false
	for line := range strings.Lines(text) {
		name, expression, found := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		switch {
		case name == "":
			open = false
		case found && shell.IsName(name):
			if !open {
				ads, open = append(ads, Ad{}), true
			}
			ads[len(ads)-1][strings.ToLower(name)] = Attribute{name, strings.Trim(expression, " \n")}
		}
	}
	return ads
}

// Expression returns an attribute's text, or nothing if it is missing or undefined.
func (a Ad) Expression(name string) string {
	if text := a[strings.ToLower(name)].Expression; text != "undefined" {
		return text
	}
	return ""
}

// Has reports whether an attribute is defined.
func (a Ad) Has(name string) bool { return a.Expression(name) != "" }

// Text returns the value of a string, and any other attribute as it is written.
func (a Ad) Text(name string) string { return Unquote(a.Expression(name)) }

// Int returns a number without its fraction, or 0.
func (a Ad) Int(name string) int64 {
	number, _ := strconv.ParseFloat(a.Expression(name), 64)
	return int64(number)
}

// Is reports whether an attribute is literally true.
func (a Ad) Is(name string) bool { return a.Expression(name) == "true" }

// ID returns a job's id, as CLUSTER.PROC, or for an ad without a ProcId the number of the cluster.
func (a Ad) ID() string {
	return strings.TrimSuffix(a.Expression("ClusterId")+"."+a.Expression("ProcId"), ".")
}

// Schedd returns the name of the schedd that holds a job.
func (a Ad) Schedd() string {
	name, _, _ := strings.Cut(a.Text("GlobalJobId"), "#")
	return name
}

// Unquote returns the value of a string literal, or else the expression itself.
// In this syntax a backslash means something only before a quote.
func Unquote(expression string) string {
	if len(expression) < 2 || expression[0] != '"' || expression[len(expression)-1] != '"' {
		return expression
	}
	return strings.ReplaceAll(expression[1:len(expression)-1], `\"`, `"`)
}

// Quote returns a string literal that is safe anywhere in an expression. Backslashes and line breaks, which
// HTCondor's parsers do not all read alike, become slashes and spaces.
func Quote(text string) string {
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, "/", "\n", " ", "\r", " ").Replace(text) + `"`
}

func nameLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, shell.IsNameRune))
}

// ReplaceReferences returns an expression with each reference to an attribute replaced.
// The scope is my, target or empty, and the names of functions are left alone.
func ReplaceReferences(expression string, replace func(scope, name string) string) string {
	var out strings.Builder
	for rest := expression; rest != ""; {
		n := max(nameLength(rest), 1)
		word, scope := rest[:n], strings.ToLower(rest[:n])
		switch {
		case word == `"`:
			for n < len(rest) && (rest[n] != '"' || rest[n-1] == '\\') {
				n++
			}
			n = min(n+1, len(rest))
			out.WriteString(rest[:n])
		case (scope == "my" || scope == "target") && strings.HasPrefix(rest[n:], "."):
			name := rest[n+1 : n+1+nameLength(rest[n+1:])]
			n += 1 + len(name)
			out.WriteString(replace(scope, name))
		case !shell.IsName(word) || strings.HasPrefix(rest[n:], "(") || strings.HasSuffix(out.String(), "."):
			out.WriteString(word)
		default:
			out.WriteString(replace("", word))
		}
		rest = rest[n:]
	}
	return out.String()
}

// DryRunJobs reads what condor_submit -dry-run writes: for each cluster a whole ad, and then how each job differs
// from it. The whole ads may not all fit in memory.
func DryRunJobs(text string) iter.Seq[Ad] {
	return func(yield func(Ad) bool) {
		var cluster Ad
		for _, ad := range ParseAds(text) {
			if ad.Has("ClusterId") && ad.Has("JobUniverse") {
				cluster = ad
			}
			if whole := maps.Clone(cluster); whole != nil && ad.Has("ProcId") {
				maps.Copy(whole, ad)
				if !yield(whole) {
					return
				}
			}
		}
	}
}
