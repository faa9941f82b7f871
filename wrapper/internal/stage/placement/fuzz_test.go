package placement

import (
	"strings"
	"testing"
)

func FuzzRewrite(f *testing.F) {
	f.Add("-I/home/a host:/home/a ${X:-/home/a/b}")
	f.Fuzz(func(t *testing.T, text string) {
		p := Placement{Prefixes: []Prefix{{Home: "/home/a", There: "/THERE"}}}
		got, _ := p.Rewrite(text)
		if !strings.Contains(text, "THERE") && strings.ReplaceAll(got, "/THERE", "/home/a") != text {
			t.Errorf("%q became %q", text, got)
		}
	})
}

func FuzzScriptEdits(f *testing.F) {
	f.Add("module load 'old' x; (ml gone)\n")
	f.Fuzz(func(t *testing.T, script string) {
		got := renameModules(script, map[string]string{"old": "new", "gone": ""})
		if strings.Count(got, "\n") != strings.Count(script, "\n") {
			t.Errorf("%q has other lines than %q", got, script)
		}
		has := func(word string) bool { return strings.Contains(script, word) }
		if !has("ml") && !has("module") && got != script {
			t.Errorf("%q became %q", script, got)
		}
	})
}
