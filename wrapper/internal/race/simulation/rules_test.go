package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// A rule is kept by predicates of package race. Removing it makes each of them return something else.
type rule struct {
	name string
	// instead holds an expression for each predicate, by the predicate's name.
	instead instead
	// breaks is part of the failure that must follow.
	breaks string
}

type instead map[string]string

var rules = []rule{
	{"park before granting", instead{"mayGrant": "a == s.holder()"}, "began twice"},
	{"read the parking back", instead{"tookHold": "true", "hasStatus": "false"}, "began twice"},
	{"park only under a claim", instead{"mayParkFor": "a == s.holder() || a.waitsAtGate()"}, "promise 2"},
	{
		"claim again only after a void claim",
		instead{"noPeerHoldsClaim": "s.holder() == nil || !s.holder().GrantedAt.IsZero()"},
		"began twice",
	},
	{"silence is not never", instead{"keepsClaim": `!a.sealed() && (a.Withdrawn == "" || a.began())`}, "began twice"},
	{"a missing folder is not never", instead{"mayHaveBegun": "false"}, "began twice"},
	{
		"unpark only under a claim for home",
		instead{"mayUnpark": "s.givenToHome() || s.Home.Status.Parked"},
		"began twice",
	},
	{"unpark until it shows", instead{"mayStillBeParked": "!s.Home.Unparked"}, "never settles"},
	{"fetch before finishing", instead{"filesAreHome": "s.Winner().Runner().State.Ended()"}, "promise 4"},
	{"a cancelled placeholder cancels the job", instead{"placeholderWasCancelled": "false"}, "never settles"},
	{"search on after a lost submission", instead{"mayYetBeAccepted": "false"}, "left in a queue"},
	{"wait for a late exit status", instead{"awaitsRecord": "false"}, "promise 3"},
	{"put a lost lock back", instead{"hasLostALock": "!s.Home.Status.Parked"}, "began twice"},
	{"a success's placeholder lingers", instead{"stayIsOver": "true"}, "went before"},
	{"wait for a remote home's start link", instead{"awaitsStartLink": "false"}, "from a remote home"},
	{"a task at a remote home gets a race", instead{"fetchesFromHome": "false"}, "from a remote home"},
	{"cancel home only when no peer may have begun", instead{"mayBePlaceholder": "false"}, "afternotok began"},
	{"put late dependents right", instead{"needsRescue": "false"}, "afterok never began"},
	{"answer a running job's calls", instead{"hasCalled": "false"}, "never settles"},
	{"carry out the calls that a job leaves", instead{"MayHaveCalls": "false"}, "call was lost"},
	{"a task needs a permit", instead{"mayBegin": "true"}, "throttle"},
}

// ruleSwitch lets one build serve for all rules. The variable names the one that is removed.
const ruleSwitch = `package race

import "os"

var removedRule = os.Getenv("REMOVED_RULE")
`

// switchedSources returns the files of package race, with a switch at the start of each rule's predicates.
func switchedSources(t *testing.T) map[string]string {
	sources := map[string]string{"ruleswitch.go": ruleSwitch}
	files, _ := filepath.Glob("../*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		sources[filepath.Base(file)] = string(source)
	}
	for _, r := range rules {
		for predicate, value := range r.instead {
			header := regexp.MustCompile(`(?m)^func \([^)]*\) ` + predicate + `\([^)]*\) bool \{`)
			switched := fmt.Sprintf("$0 if removedRule == %q { return %s };", r.name, value)
			found := 0
			for file, source := range sources {
				found += len(header.FindAllString(source, -1))
				sources[file] = header.ReplaceAllString(source, switched)
			}
			if found != 1 {
				t.Fatalf("%d predicates are named %s; bring the rule %q up to date", found, predicate, r.name)
			}
		}
	}
	return sources
}

// buildWithSwitches compiles this package's tests against a copy of package race in which each rule can be removed.
func buildWithSwitches(t *testing.T) (program string) {
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for file, source := range switchedSources(t) {
		replace[filepath.Join("..", file)] = write(file, []byte(source))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	program = filepath.Join(dir, "simulation.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s",
		"-overlay", write("overlay.json", overlay), "-o", program)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// TestARemovedRuleIsCaught takes each rule out of the real source, and expects the histories to break
// the promise that it keeps.
func TestARemovedRuleIsCaught(t *testing.T) {
	program, caught := buildWithSwitches(t), regexp.MustCompile(`-seed (\d+): .*`)
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			const most = 20_000
			run := exec.CommandContext(t.Context(), program, "-test.run=^TestRandomHistories$", "-test.cpu=1",
				fmt.Sprint("-histories=", most), "-only-failure="+r.breaks)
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
