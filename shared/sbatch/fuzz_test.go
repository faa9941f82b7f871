package sbatch

import (
	"strings"
	"testing"
)

func FuzzValues(f *testing.F) {
	f.Add("afterok:1:2,after:3+5(failed)")
	f.Add("1-02:03:04")
	f.Add("ALL,A='x,y',B")
	f.Add("note\nSubmitted batch job 12 on cluster a\n")
	f.Fuzz(func(t *testing.T, text string) {
		dependency, _ := ParseDependency(text).AfterSuccess("1")
		if _, changed := dependency.AfterSuccess("1"); changed {
			t.Errorf("the dependency %q is rewritten twice", text)
		}
		if minutes, limited := Minutes(text); limited != (minutes > 0) {
			t.Errorf("%q is %d minutes", text, minutes)
		}
		if names := ExportNames(text); strings.Contains(names, "=") {
			t.Errorf("%q shows a value", names)
		}
		if env, _ := exported(text, []string{"A=1"}); len(env) > len(text)+1 {
			t.Errorf("%q exports %q", text, env)
		}
		if id := FindID(text); !isNumber(id) || !strings.Contains(text, id) {
			t.Errorf("%q has the id %q", text, id)
		}
	})
}
