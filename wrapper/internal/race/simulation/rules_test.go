package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A rule is one condition in package race. Removing the rule puts instead in that condition's place.
type rule struct {
	name, file string
	// The text of lead, condition and tail together must occur once in the file.
	lead, condition, tail, instead string
	// breaks is part of the failure that must follow. It is empty in the further conditions of one rule.
	breaks string
}

var rules = []rule{
	{
		name: "park before granting", file: "plan.go", breaks: "began twice",
		lead: "case a == p.holder() && ", condition: "p.Home.ParkedFor == n", instead: "true",
	},
	{
		name: "read the parking back", file: "events.go", breaks: "began twice",
		lead: "case ", condition: "e.Status.Parked && e.Status.Eligible()", instead: "true",
	},
	{
		name: "read the parking back", file: "events.go",
		lead: "func (e Parked) apply(s *State, now time.Time) {\n\tif ", condition: `e.Refusal == ""`, instead: "false",
	},
	{
		name: "park only under a claim", file: "plan.go", breaks: "promise 2",
		lead: "case ", condition: "a == p.holder()", tail: ":", instead: "a == p.holder() || a.waitsAtGate()",
	},
	{
		name: "claim again only after a void claim", file: "plan.go", breaks: "began twice",
		lead: `s.obstacle() == "" && `, condition: "s.holder() == nil", instead: "s.holder() == nil || !s.holder().GrantedAt.IsZero()",
	},
	{
		name: "silence is not never", file: "state.go", breaks: "began twice",
		lead: "a != nil && ", condition: "!a.sealed()", instead: `!a.sealed() && (a.Withdrawn == "" || a.began())`,
	},
	{
		name: "a missing folder is not never", file: "missing.go", breaks: "began twice",
		lead: "case ", condition: "!mayHaveBegun", instead: "true",
	},
	{
		name: "unpark only under a claim for home", file: "plan.go", breaks: "began twice",
		lead: "if ", condition: "p.givenToHome()", instead: "p.givenToHome() || home.Status.Parked",
	},
	{
		name: "unpark until it shows", file: "plan.go", breaks: "never settles",
		lead: "!p.Cancelled && ", condition: "(home.Status.Parked || !home.Unparked)", instead: "!home.Unparked",
	},
	{
		name: "fetch before finishing", file: "plan.go", breaks: "promise 4",
		lead: "!s.Task.Kept) && (", condition: "s.Outcome != nil", instead: "s.Winner().Runner().State.Ended()",
	},
	{
		name: "a cancelled placeholder cancels the job", file: "step.go", breaks: "never settles",
		lead: "if winner != nil && ", condition: "s.Rules.Placeholder", instead: "false",
	},
	{
		name: "search on after a lost submission", file: "entryevents.go", breaks: "left in a queue",
		lead: "case ", condition: "a.Unsure && a.Searches <= len(lateSearches)", instead: "false",
	},
	{
		name: "wait for a late exit status", file: "plan.go", breaks: "promise 3",
		lead: "case a.began() && ", condition: "a.awaitsRecord()", instead: "false",
	},
	{
		name: "put a lost lock back", file: "locks.go", breaks: "began twice",
		lead: "!home.Started && (", condition: "home.Loose", instead: "false",
	},
	{
		name: "a success's placeholder lingers", file: "linger.go", breaks: "went before",
		lead: "case ", condition: "!p.mayLinger()", instead: "true",
	},
	{
		name: "a task needs a permit", file: "plan.go", breaks: "throttle",
		lead: "if !p.claimable() || ", condition: "!p.mayBegin()", instead: "false",
	},
}

// ruleSwitch lets one build serve for all rules. The variable names the one that is removed.
const ruleSwitch = `package race

import "os"

var removedRule = os.Getenv("REMOVED_RULE")
`

// buildWithSwitches compiles this package's tests against a copy of package race in which each rule can be removed.
func buildWithSwitches(t *testing.T) (program string) {
	sources := map[string]string{"ruleswitch.go": ruleSwitch}
	for _, r := range rules {
		if sources[r.file] == "" {
			source, err := os.ReadFile(filepath.Join("..", r.file))
			if err != nil {
				t.Fatal(err)
			}
			sources[r.file] = string(source)
		}
		text := r.lead + r.condition + r.tail
		if n := strings.Count(sources[r.file], text); n != 1 {
			t.Fatalf("%s has %q %d times; bring the rule %q up to date", r.file, text, n, r.name)
		}
		switched := fmt.Sprintf("%s(removedRule != %q && (%s) || removedRule == %[2]q && (%[4]s))", r.lead, r.name, r.condition, r.instead)
		sources[r.file] = strings.Replace(sources[r.file], text, switched+r.tail, 1)
	}
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for file, source := range sources {
		replace[filepath.Join("..", file)] = write(file, []byte(source))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	program = filepath.Join(dir, "simulation.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay", write("overlay.json", overlay), "-o", program)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// TestARemovedRuleIsCaught takes each rule out of the real source, and expects the histories to break the promise that it keeps.
func TestARemovedRuleIsCaught(t *testing.T) {
	program, caught := buildWithSwitches(t), regexp.MustCompile(`-seed (\d+): .*`)
	for _, r := range rules {
		if r.breaks == "" {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			const most = 20_000
			run := exec.CommandContext(t.Context(), program, "-test.run=^TestRandomHistories$", "-test.cpu=1", fmt.Sprint("-histories=", most), "-only-failure="+r.breaks)
			run.Env = append(os.Environ(), "REMOVED_RULE="+r.name)
			output, _ := run.CombinedOutput()
			failure := caught.Find(output)
			if failure == nil {
				t.Fatalf("%d histories did not notice:\n%s", most, output)
			}
			t.Logf("%s", failure)
		})
	}
}
