package main

import (
	"fmt"
	"strings"
	"testing"
)

const (
	folder   = "alpha/p1/b5/"
	summary  = "alpha/p1/results/a.summary"
	raw      = "/scratch/alpha/alpha/p1/a.raw"
	nearData = "alpha/p1/input"
	farData  = "../data/alpha/p1/reference"
)

// soundEvidence is of a job that started at the time 100, between the editions 6 and 7.
func soundEvidence() evidence {
	return evidence{
		ledger: "edited alpha/p1 5 90\nedited alpha/p1 6 99\nedited alpha/p1 7 100\n" +
			"began a beta 7 0\nread a 100 000006 000007\nended a\n",
		files: map[string]string{
			folder + "a.result": "a\n", folder + "a.out": "a\n", folder + "a.done": "", folder + "table.rows": "a\n",
			summary: "a\n", raw: "a\n", nearData: "000007\n", farData: "000007\n",
		},
		reports: map[[2]string]report{{"alpha", "1"}: {State: "failed", Winner: "beta", ExitCode: new(3)}},
	}
}

func TestTheJudgeSeesEachKindOfWrong(t *testing.T) {
	b := batch{home: "alpha", number: 5, reach: outside}
	jobs := []job{{batch: b, name: "a", id: "1", exit: 3}, {batch: b, name: "refused"}}
	noted := func(line string) func(*evidence) { return func(e *evidence) { e.ledger += line + "\n" } }
	written := func(name, text string) func(*evidence) { return func(e *evidence) { e.files[name] = text } }
	removed := func(name string) func(*evidence) { return func(e *evidence) { delete(e.files, name) } }
	reported := func(r report) func(*evidence) { return func(e *evidence) { e.reports[[2]string{"alpha", "1"}] = r } }
	read := func(line string) func(*evidence) {
		return func(e *evidence) { e.ledger = strings.Replace(e.ledger, "read a 100 000006 000007\n", line, 1) }
	}
	for wrong, ways := range map[string][]func(*evidence){
		"":    {noted("began a beta 7 1"), read("read a 0 000005 000005\n")},
		twice: {noted("began a beta 8 0"), noted("began a gamma 7 0"), noted("began a beta 7 0")},
		lost: {func(e *evidence) {
			e.ledger, e.files = "", map[string]string{folder + "a.todo": "", folder + "a.junk": ""}
		}},
		filesLost:   {written(folder+"a.result", ""), removed(folder + "a.out")},
		outsideLost: {removed(summary), removed(raw), written(raw, "b\n")},
		stale: {
			read("read a 0 000004 000005\n"), read("read a 100 000006 000005\n"), read("read a 0 000006 -\n"),
			read("read a 0 000008 000006\n"), read(""),
		},
		setBack: {written(nearData, "000006\n"), removed(farData)},
		early:   {noted("early a")},
		misreports: {
			reported(report{State: "completed", Winner: "beta", ExitCode: new(0)}),
			reported(report{State: "failed", Winner: "beta"}),
			reported(report{State: "failed", Winner: "gamma", ExitCode: new(3)}),
		},
		orphaned:     {func(e *evidence) { e.orphans = []string{"zeta:9"} }},
		stillRunning: {func(e *evidence) { e.replaced = []string{"alpha:77"} }},
		rowLost:      {removed(folder + "table.rows")},
		rowDoubled:   {written(folder+"table.rows", "a\na\n")},
		notRemoved:   {written(folder+"a.junk", ""), written(folder+"a.todo", ""), removed(folder + "a.done")},
		strays: {
			written(raw+".jobrace-beta-1", ""), written(folder+"table.rows", "a\nb\n"),
			written("alpha/p1/b6/table.rows", "a\n"),
		},
	} {
		for i, spoil := range ways {
			seen := soundEvidence()
			spoil(&seen)
			err := judge(jobs, seen).err()
			if (err == nil) != (wrong == "") || err != nil && strings.TrimPrefix(err.Error(), "1 ") != wrong {
				t.Errorf("way %d: got %v, want %q", i, err, wrong)
			}
		}
	}
}

func TestARunThatProvesTooLittleFails(t *testing.T) {
	type group struct {
		home, site string
		reach      reach
		count      int
	}
	for want, changed := range map[string]map[int]group{
		"":                  nil,
		"ran on a peer":     {0: {"alpha", "alpha", outside, 201}},
		"kind sge":          {2: {"alpha", "eta", outside, 1}, 0: {"alpha", "beta", outside, 100}},
		"kind host":         {3: {"alpha", "laptop", inFolder, 20}},
		"kind htcondor":     {4: {"delta", "delta", inSandbox, 20}, 0: {}},
		"raced from laptop": {5: {"alpha", "gamma", inFolder, 20}},
	} {
		var jobs []job
		seen := evidence{reports: map[[2]string]report{}}
		for i, g := range []group{
			{"alpha", "alpha", outside, 100}, {"alpha", "beta", outside, 20}, {"alpha", "eta", outside, 20},
			{"alpha", "laptop", outside, 20}, {"delta", "epsilon", inSandbox, 20}, {"laptop", "gamma", inFolder, 20},
		} {
			if other, found := changed[i]; found {
				g = other
			}
			for range g.count {
				name := fmt.Sprint(len(jobs))
				jobs = append(jobs, job{batch: batch{home: g.home, reach: g.reach}, name: name, id: name})
				seen.reports[[2]string{g.home, name}] = report{}
				seen.ledger += fmt.Sprintf("began %s %s 1 0\n", name, g.site)
			}
		}
		err := judge(jobs, seen).weakness()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
