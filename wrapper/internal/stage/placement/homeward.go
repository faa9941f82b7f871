package placement

import (
	"regexp"
	"slices"
)

// Homeward returns a function that puts home's paths in place of the cluster's in what a job says there.
func (p Placement) Homeward() func(text string) string {
	prefixes := slices.Clone(p.Prefixes)
	for _, carried := range p.Software {
		prefixes = append(prefixes, carried.Prefix)
	}
	// A tree is laid out as home is, by whichever name the job has come to it.
	leaveTree := func(text string) string { return text }
	if p.Tree != nil {
		top := regexp.MustCompile(`(?:/[\w.+@-]+)+` + regexp.QuoteMeta(p.Tree.Name()) + `/`)
		leaveTree = func(text string) string { return top.ReplaceAllLiteralString(text, "/") }
		for _, link := range p.Tree.Entrances {
			prefixes = append(prefixes, Prefix{Home: leaveTree(link.To), There: link.At})
		}
	}
	reversed := Placement{Prefixes: prefixes}.Reversed()
	return func(text string) string {
		text, _ = reversed.Rewrite(text)
		return leaveTree(text)
	}
}
