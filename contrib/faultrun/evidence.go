package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// evidence is what is left once all has settled.
type evidence struct {
	ledger string
	// files holds the content of each file in the homes' projects, by its path from ~/disk. Logs count as empty.
	files map[string]string
	// reports holds jobrace's own account, by home and id.
	reports map[[2]string]report
	// orphans are jobs in any queue, and litter is folders in any spool.
	orphans, litter []string
	// replaced are agents that go on without the lease.
	replaced []string
}

type report struct {
	ID, State, Winner string
	ExitCode          *int `json:"exit_code"`
	// Siblings begins with home's.
	Siblings []sibling
}

type sibling struct {
	JobID string `json:"job_id"`
}

func (w *world) gather() (seen evidence, err error) {
	seen = evidence{files: map[string]string{}, reports: map[[2]string]report{}}
	seen.ledger, err = w.readLedger()
	for _, site := range homeSites {
		folders := fmt.Sprintf(`%s ../data/%[1]s "$SCRATCH"/%[1]s`, site)
		names := w.at(node{"on", site}, "find "+folders+" ! -type d -o -name '*.jobrace*'")
		for name := range strings.FieldsSeq(names.Stdout) {
			seen.files[name] = ""
		}
		lines := w.at(node{"on", site}, "grep -r --exclude=job.sh --exclude=log '' "+folders)
		for line := range strings.Lines(lines.Stdout) {
			name, content, _ := strings.Cut(line, ":")
			seen.files[name] += content
		}
		var reports []report
		status := w.at(node{"on", site}, "jobrace status --json --all")
		err = errors.Join(err, names.Err(), lines.Err(), status.Err(), json.Unmarshal([]byte(status.Stdout), &reports))
		for _, r := range reports {
			seen.reports[[2]string{site, r.ID}] = r
		}
		// A young one may be about to find the lease taken.
		const listOthers = findAgent + `:; pgrep --older 60 --full 'jobrace [a]gent run' | grep -vx "$pid"`
		for pid := range strings.FieldsSeq(w.at(node{"on", site}, listOthers).Stdout) {
			seen.replaced = append(seen.replaced, site+":"+pid)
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

// A history is what the ledger says of one job or task.
type history struct {
	// sites has an entry for each sibling in which it began.
	sites []string
	// restarted says that a scheduler began it again in the same sibling, which is no fault of jobrace's.
	restarted, early bool
	readings         []reading
}

// A reading has the editions that a run found in its inputs, or -1, and when Slurm had started it, or 0.
type reading struct {
	started  int
	editions [2]int
}

// An edit put an edition into both inputs of a project, at the latest in that second.
type edit struct{ edition, second int }

// readHistories returns the histories by name, and the edits by project.
func readHistories(ledger string) (map[string]history, map[string][]edit) {
	histories, edits := map[string]history{}, map[string][]edit{}
	siblings, starts := map[[3]string]bool{}, map[string]bool{}
	for line := range strings.Lines(ledger) {
		f := strings.Fields(line)
		if f[0] == "edited" {
			edits[f[1]] = append(edits[f[1]], edit{number(f[2]), number(f[3])})
			continue
		}
		h := histories[f[1]]
		switch f[0] {
		case "early":
			h.early = true
		case "read":
			h.readings = append(h.readings, reading{number(f[2]), [2]int{number(f[3]), number(f[4])}})
		case "began":
			key := [3]string(f[1:4])
			if siblings[key] && !starts[line] {
				h.restarted = true
			} else {
				h.sites = append(h.sites, f[2])
			}
			siblings[key], starts[line] = true, true
		}
		histories[f[1]] = h
	}
	return histories, edits
}

// number returns -1 for a text that is none.
func number(text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return -1
	}
	return n
}
