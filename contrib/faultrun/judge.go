package main

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A verdict counts what happened, and lists each kind of wrong by the names of the jobs.
type verdict struct {
	// racesFrom counts by home. The others count jobs and tasks, by the cluster that ran them.
	racesFrom, atHome, onPeer map[string]int
	// outsideOnPeer counts those of onPeer that used files outside their folder.
	outsideOnPeer map[string]int
	// contested counts the races in which a peer queued a sibling.
	contested         int
	restarted, litter []string
	wrongs            map[string][]string
}

const (
	twice        = "begun twice"
	lost         = "never begun"
	filesLost    = "with files not home"
	outsideLost  = "with files outside its folder not home"
	stale        = "with a stale or missing input"
	setBack      = "inputs set back at home"
	early        = "begun before the files that it depends on were home"
	misreports   = "wrongly reported"
	orphaned     = "left in a queue"
	rowLost      = "with its row lost"
	rowDoubled   = "with its row doubled"
	notRemoved   = "with a deletion or a rename that is not as it should be"
	strays       = "stray rows or files"
	stillRunning = "replaced agents still running"
)

// A trial is the evidence, with the ledger and the tables read.
type trial struct {
	evidence
	histories map[string]history
	edits     map[string][]edit
	// rows counts the lines of all tables, by folder and name.
	rows map[string]int
}

func judge(jobs []job, seen evidence) verdict {
	v := verdict{
		racesFrom: map[string]int{}, atHome: map[string]int{}, onPeer: map[string]int{},
		outsideOnPeer: map[string]int{}, litter: seen.litter, wrongs: map[string][]string{
			twice: nil, lost: nil, filesLost: nil, outsideLost: nil, stale: nil, setBack: nil, early: nil,
			misreports: nil, orphaned: seen.orphans, rowLost: nil, rowDoubled: nil, notRemoved: nil, strays: nil,
			stillRunning: seen.replaced,
		},
	}
	blame := func(wrong, name string) { v.wrongs[wrong] = append(v.wrongs[wrong], name) }
	t := trial{evidence: seen, rows: map[string]int{}}
	t.histories, t.edits = readHistories(seen.ledger)
	for name, content := range seen.files {
		if strings.Contains(name, ".jobrace") {
			blame(strays, name)
		} else if path.Base(name) == "table.rows" {
			for row := range strings.Lines(content) {
				t.rows[path.Join(path.Dir(name), strings.TrimSpace(row))]++
			}
		}
	}
	unexplained, inputs := maps.Clone(t.rows), map[string]int{}
	for _, j := range jobs {
		for _, name := range j.runs() {
			for _, wrong := range t.wrongsOf(j, name) {
				blame(wrong, name)
			}
			v.count(j, name, t.histories[name])
			delete(unexplained, path.Join(j.folder(), name))
		}
		if r, raced := seen.reports[[2]string{j.home, j.id}]; raced {
			v.racesFrom[j.home]++
			if r.wasContested() {
				v.contested++
			}
			if !r.tells(j, t.histories[j.name]) {
				blame(misreports, fmt.Sprintf("%s (%s is %s on %s)", j.name, j.id, r.State, r.Winner))
			}
		}
		for _, input := range j.inputs() {
			if edits := t.edits[j.project()]; edits != nil {
				inputs[input] = edits[len(edits)-1].edition
			}
		}
	}
	for input, edition := range inputs {
		if number(seen.files[input]) < edition {
			blame(setBack, input)
		}
	}
	v.wrongs[strays] = slices.AppendSeq(v.wrongs[strays], maps.Keys(unexplained))
	return v
}

func (v *verdict) count(j job, name string, h history) {
	if h.restarted {
		v.restarted = append(v.restarted, name)
	}
	for _, site := range h.sites {
		if site == homes[j.home].cluster {
			v.atHome[site]++
			continue
		}
		v.onPeer[site]++
		if j.reach != inFolder {
			v.outsideOnPeer[site]++
		}
	}
}

// wrongsOf judges one job or task. Its row and its two files must be untouched unless it ran in their folder.
func (t trial) wrongsOf(j job, name string) (wrongs []string) {
	h, stem := t.histories[name], path.Join(j.folder(), name)
	began, accepted, rows := len(h.sites) > 0, j.id != "", t.rows[stem]
	ranThere, ranOutside := began && j.reach != inSandbox, began && j.reach != inFolder
	has := func(suffix string) bool { _, found := t.files[stem+suffix]; return found }
	lacksName := func(file string) bool { return t.files[file] != name+"\n" }
	for wrong, holds := range map[string]bool{
		twice:       len(h.sites) > 1,
		lost:        accepted && !began,
		early:       h.early,
		filesLost:   began && (lacksName(stem+".result") || !strings.HasSuffix(t.files[stem+".out"], name+"\n")),
		outsideLost: ranOutside && slices.ContainsFunc(j.results(name), lacksName),
		stale:       ranOutside && !t.readFreshInputs(j, h),
		rowLost:     accepted && ranThere && rows == 0,
		rowDoubled:  accepted && (!ranThere && rows > 0 || rows > 1 && !h.restarted),
		notRemoved:  accepted && (has(".done") != ranThere || has(".todo") == ranThere || has(".junk") == ranThere),
	} {
		if holds {
			wrongs = append(wrongs, wrong)
		}
	}
	return wrongs
}

// readFreshInputs reports whether a job saw every edit from before its submission, and from before its first start if
// the time of that is known.
func (t trial) readFreshInputs(j job, h history) bool {
	oldest := j.number
	for _, e := range t.edits[j.project()] {
		if len(h.readings) > 0 && !h.restarted && e.second < h.readings[0].started {
			oldest = max(oldest, e.edition)
		}
	}
	return len(h.readings) > 0 && !slices.ContainsFunc(h.readings, func(r reading) bool {
		return slices.ContainsFunc(r.editions[:], func(edition int) bool {
			return edition < oldest || edition/batchesPerProject != j.number/batchesPerProject
		})
	})
}

func (r report) tells(j job, h history) bool {
	state := "completed"
	if j.exit != 0 {
		state = "failed"
	}
	return r.ExitCode != nil && *r.ExitCode == j.exit && r.State == state && (h.sites == nil || r.Winner == h.sites[0])
}

func (r report) wasContested() bool {
	return len(r.Siblings) > 0 && slices.ContainsFunc(r.Siblings[1:], func(s sibling) bool { return s.JobID != "" })
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func (v verdict) String() (text string) {
	tally := func(what string, counts map[string]int) { text += fmt.Sprintln(what+":", total(counts), counts) }
	tally("races", v.racesFrom)
	text += fmt.Sprintln("of those, with a sibling queued on a peer:", v.contested)
	tally("jobs and tasks begun at home", v.atHome)
	tally("jobs and tasks begun on a peer", v.onPeer)
	tally("of those, with files outside the folder", v.outsideOnPeer)
	list := func(what string, names []string) {
		text += fmt.Sprintln(what+":", len(names), strings.Join(names[:min(len(names), 20)], ", "))
	}
	for _, wrong := range slices.Sorted(maps.Keys(v.wrongs)) {
		list(wrong, v.wrongs[wrong])
	}
	list("restarted by their scheduler", v.restarted)
	list("folders left in a spool", v.litter)
	return text
}

func (v verdict) err() (err error) {
	for _, wrong := range slices.Sorted(maps.Keys(v.wrongs)) {
		if count := len(v.wrongs[wrong]); count > 0 {
			err = errors.Join(err, fmt.Errorf("%d %s", count, wrong))
		}
	}
	return err
}

// weakness says why the run proves too little. Peers must run a third of all jobs, each kind of peer one in a hundred
// with files outside their folder, and each home must make one race in a hundred.
func (v verdict) weakness() (err error) {
	runs := total(v.atHome) + total(v.onPeer)
	need := func(count, outOf int, what string) {
		if count == 0 || count*outOf < runs {
			err = errors.Join(err, fmt.Errorf("the run proves too little: of %d jobs, only %d %s", runs, count, what))
		}
	}
	need(total(v.onPeer), 3, "ran on a peer")
	byKind := map[string]int{}
	for site, kind := range schedulers {
		byKind[kind] += v.outsideOnPeer[site]
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		need(byKind[kind], 100, "ran on a peer of kind "+kind+" with files outside their folder")
	}
	for _, site := range homeSites {
		need(v.racesFrom[site], 100, "raced from "+site)
	}
	return err
}
