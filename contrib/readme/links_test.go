package readme

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	anyHeading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	link        = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	// mention matches a page that a message, a comment or a script names from the repository's root.
	mention = regexp.MustCompile(`[^$\w](docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// prose returns a page without its code blocks.
func prose(tree fs.FS, name string) string {
	text, _ := fs.ReadFile(tree, name)
	return codeBlock.ReplaceAllString(string(text), "")
}

// exists reports whether a target such as PAGE#ANCHOR is there. Anchors are made of headings as GitHub makes them.
func exists(tree fs.FS, target string) bool {
	name, anchor, _ := strings.Cut(target, "#")
	if _, err := fs.Stat(tree, name); err != nil || anchor == "" {
		return err == nil
	}
	return slices.ContainsFunc(anyHeading.FindAllStringSubmatch(prose(tree, name), -1), func(title []string) bool {
		return anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
	})
}

// targetsOf returns what a page links to, or the pages that another file mentions, as paths from the root.
func targetsOf(tree fs.FS, name string) (targets []string) {
	if path.Ext(name) != ".md" {
		text, _ := fs.ReadFile(tree, name)
		for _, match := range mention.FindAllSubmatch(text, -1) {
			targets = append(targets, string(match[1]))
		}
		return targets
	}
	for _, match := range link.FindAllStringSubmatch(prose(tree, name), -1) {
		if match[1][0] == '#' {
			targets = append(targets, name+match[1])
		} else {
			targets = append(targets, path.Join(path.Dir(name), match[1]))
		}
	}
	return targets
}

// brokenLinks also reports the manual's pages that its index lacks.
func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	const index = "docs/README.md"
	listed := append(targetsOf(tree, index), index)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "build" || name != "." && name[0] == '.'):
			return fs.SkipDir
		case !entry.Type().IsRegular() || name == "contrib/readme/links_test.go":
			return nil
		}
		if strings.HasPrefix(name, "docs/") && path.Ext(name) == ".md" && !slices.Contains(listed, name) {
			broken = append(broken, name+" is not in the index")
		}
		for _, target := range targetsOf(tree, name) {
			if !exists(tree, target) {
				broken = append(broken, fmt.Sprintf("%s names %s", name, target))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

func TestEveryLinkAndEveryPageThatIsNamedExists(t *testing.T) {
	tree := os.DirFS("../..")
	if !exists(tree, "docs/README.md#terms") {
		t.Error("the manual's index does not define the terms")
	}
	for _, problem := range brokenLinks(t, tree) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"docs/README.md": {Data: []byte("[a](a.md) [b](a.md#a-jobs-id_s) [c](https://example.org) [d](../main.go)\n" +
			"[e](gone.md) [f](a.md#comment) [g](#none)")},
		"docs/a.md":    {Data: []byte("## A job's `id_s`\n```sh\n# comment\nf[0](x)\n```\n")},
		"docs/lost.md": {},
		"main.go":      {Data: []byte(`"see $docs/docs/a.md, or docs/a.md#other."`)},
	})
	want := []string{
		"docs/README.md names docs/gone.md",
		"docs/README.md names docs/a.md#comment",
		"docs/README.md names docs/README.md#none",
		"docs/lost.md is not in the index",
		"main.go names docs/a.md#other",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
