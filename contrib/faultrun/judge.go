package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// evidence is what is left once all has settled.
type evidence struct {
	ledger string
	// files holds the content of each result and output at the homes, by its name.
	files map[string]string
	// names holds all files there, and rows counts the lines of all tables.
	names map[string]bool
	rows  map[string]int
	// reports holds jobrace's own account, by home and id.
	reports map[[2]string]report
	// orphans are jobs in any queue, and litter is folders in any spool.
	orphans, litter []string
}

type report struct {
	ID, State string
	ExitCode  *int `json:"exit_code"`
}

func (w *world) gather() (seen evidence, err error) {
	seen = evidence{
		files:   map[string]string{},
		names:   map[string]bool{},
		rows:    map[string]int{},
		reports: map[[2]string]report{},
	}
	seen.ledger, err = w.readLedger()
	for _, home := range homes {
		files := w.at(node{"on", home}, "grep -r --include='*.result' --include='*.out' '' work")
		for line := range strings.Lines(files.Stdout) {
			name, content, _ := strings.Cut(line, ":")
			seen.files[path.Base(name)] += content
		}
		for name := range strings.FieldsSeq(w.at(node{"on", home}, `find work -printf '%f\n'`).Stdout) {
			seen.names[name] = true
		}
		for row := range strings.Lines(w.at(node{"on", home}, "cat work/*/table.rows").Stdout) {
			seen.rows[strings.TrimSpace(row)]++
		}
		var reports []report
		status := w.at(node{"on", home}, "jobrace status --json --all")
		err = errors.Join(err, status.Err(), json.Unmarshal([]byte(status.Stdout), &reports))
		for _, r := range reports {
			seen.reports[[2]string{home, r.ID}] = r
		}
	}
	for _, site := range sites {
		queue, unread := w.queue(site)
		err = errors.Join(err, unread)
		for _, id := range queue {
			seen.orphans = append(seen.orphans, site+":"+id)
		}
		const listAttempts = "find disk/spool/attempts -mindepth 1 -maxdepth 1 -type d -printf '%f\n'"
		for name := range strings.FieldsSeq(w.Do("", "on", site, listAttempts).Stdout) {
			seen.litter = append(seen.litter, site+":"+name)
		}
	}
	return seen, err
}

// A verdict counts what happened, and lists each kind of wrong by the names of the jobs.
type verdict struct {
	races, runs int
	ranOn       map[string]int
	// repeated lists the runs that a scheduler began again in the same sibling, which is no fault of jobrace's.
	repeated, litter []string
	wrongs           map[string][]string
}

const (
	twice      = "begun twice"
	lost       = "never begun"
	filesLost  = "files not home"
	early      = "begun before the files that it depends on were home"
	misreports = "wrongly reported"
	orphaned   = "left in a queue"
	rowLost    = "with its row lost"
	rowDoubled = "with its row doubled"
	notRemoved = "with a deletion or a rename that is not as it should be"
	strays     = "stray rows or files"
)

func judge(jobs []job, seen evidence) verdict {
	v := verdict{races: len(seen.reports), ranOn: map[string]int{}, litter: seen.litter, wrongs: map[string][]string{
		twice: nil, lost: nil, filesLost: nil, early: nil, misreports: nil, orphaned: seen.orphans,
		rowLost: nil, rowDoubled: nil, notRemoved: nil, strays: nil,
	}}
	blame := func(wrong, name string) { v.wrongs[wrong] = append(v.wrongs[wrong], name) }
	siblings, noted := map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(seen.ledger) {
		switch f := strings.Fields(line); {
		case f[0] == "early":
			blame(early, f[1])
		case f[0] != "began":
		case slices.Contains(siblings[f[1]], f[2]+" "+f[3]) && !noted[line]:
			v.repeated = append(v.repeated, f[1])
		default:
			siblings[f[1]] = append(siblings[f[1]], f[2]+" "+f[3])
			v.runs++
			v.ranOn[f[2]]++
		}
		noted[line] = true
	}
	unexplained := maps.Clone(seen.rows)
	for _, j := range jobs {
		for _, name := range j.runs() {
			switch began := len(siblings[name]); {
			case began > 1:
				blame(twice, name)
			case began == 0 && j.id != "":
				blame(lost, name)
			case began == 1 &&
				(seen.files[name+".result"] != name+"\n" || !strings.HasSuffix(seen.files[name+".out"], name+"\n")):
				blame(filesLost, name)
			}
			wrong := seen.inFolder(name, len(siblings[name]) > 0 && !j.inSandbox, slices.Contains(v.repeated, name))
			if wrong != "" && j.id != "" {
				blame(wrong, name)
			}
			delete(unexplained, name)
		}
		if r, raced := seen.reports[[2]string{j.home, j.id}]; raced && !r.tells(j) {
			blame(misreports, fmt.Sprintf("%s (%s is %s)", j.name, j.id, r.State))
		}
	}
	v.wrongs[strays] = slices.Collect(maps.Keys(unexplained))
	for name := range seen.names {
		if strings.Contains(name, ".jobrace") {
			blame(strays, name)
		}
	}
	return v
}

// inFolder says what is wrong with a job's row and its two files, which must be untouched unless it ran
// in their folder.
func (e evidence) inFolder(name string, ranThere, wasRestarted bool) string {
	switch rows := e.rows[name]; {
	case ranThere && rows == 0:
		return rowLost
	case !ranThere && rows > 0 || rows > 1 && !wasRestarted:
		return rowDoubled
	case e.names[name+".done"] != ranThere || e.names[name+".todo"] == ranThere || e.names[name+".junk"] == ranThere:
		return notRemoved
	}
	return ""
}

func (r report) tells(j job) bool {
	state := "completed"
	if j.exit != 0 {
		state = "failed"
	}
	return r.ExitCode != nil && *r.ExitCode == j.exit && r.State == state
}

func (v verdict) String() string {
	text := fmt.Sprintf("races: %d\njobs and tasks begun: %d %v\n", v.races, v.runs, v.ranOn)
	list := func(what string, names []string) {
		text += fmt.Sprintln(what+":", len(names), strings.Join(names[:min(len(names), 20)], ", "))
	}
	for _, wrong := range slices.Sorted(maps.Keys(v.wrongs)) {
		list(wrong, v.wrongs[wrong])
	}
	list("restarted by their scheduler", v.repeated)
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
