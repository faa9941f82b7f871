package main

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// tagOf ends the name of an attempt's jobs. Of all that a job may be given, a listing shows only its name.
func tagOf(folder string) string { return fmt.Sprintf(".%.8x", sha256.Sum256([]byte(folder))) }

var unfitForNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// nameOf begins with a letter, as it must.
func nameOf(s backend.Submission) string {
	return fmt.Sprintf("jr-%.40s%s", unfitForNames.ReplaceAllString(s.Job.Name, "_"), tagOf(s.Folder))
}

// A listing is what qstat -xml prints.
type listing struct {
	XMLName xml.Name        `xml:"job_info"`
	Running []row           `xml:"queue_info>job_list"`
	Pending []row           `xml:"job_info>job_list"`
	Queues  []queueInstance `xml:"queue_info>Queue-List"`
}

type row struct {
	ID    string `xml:"JB_job_number"`
	Name  string `xml:"JB_name"`
	State string `xml:"state"`
	Queue string `xml:"queue_name"`
}

// qstat names the user and the states itself, so that ~/.sge_qstat does not.
func qstat(ctx context.Context, cluster backend.Cluster, arguments string) (l listing, err error) {
	answer, err := tools.Output(ctx, cluster, "qstat -xml -s a "+arguments)
	if err != nil {
		return l, fmt.Errorf("qstat: %w", err)
	}
	// The names of the user's other jobs may hold any bytes.
	printable := strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(answer, "?"))
	decoder := xml.NewDecoder(strings.NewReader(printable))
	decoder.Strict = false
	if err := decoder.Decode(&l); err != nil {
		return l, fmt.Errorf("qstat's answer is not a whole listing: %w", err)
	}
	return l, nil
}

func (r row) status(folder string) job.Status {
	status := job.Status{Handle: job.Handle{ID: r.ID, Folder: folder}, State: job.Pending}
	has := func(letters string) bool { return strings.ContainsAny(r.State, letters) }
	switch {
	case has("E"):
		status.Held, status.Blocked, status.Reason = true, "an error", "Grid Engine could not start it"
	case has("q") && has("h"):
		status.Blocked, status.Reason = "a hold", "held"
	case has("q"):
	case has("rtsST"):
		status.State, status.Started = job.Running, true
		_, status.Nodes, _ = strings.Cut(r.Queue, "@")
		if has("sST") {
			status.Native = "SUSPENDED"
		}
	default:
		status.State = job.Unknown
	}
	return status
}

func (*sge) Find(ctx context.Context, cluster backend.Cluster, folders []string) (found []job.Status, err error) {
	l, err := qstat(ctx, cluster, `-u "$me"`)
	if err != nil {
		return nil, err
	}
	byTag := map[string]string{}
	for _, folder := range folders {
		byTag[tagOf(folder)] = folder
	}
	for _, r := range slices.Concat(l.Running, l.Pending) {
		if folder, wanted := byTag[r.Name[max(strings.LastIndexByte(r.Name, '.'), 0):]]; wanted {
			found = append(found, r.status(folder))
		}
	}
	return found, nil
}

// live returns the statuses of those of the jobs that are listed.
func (s *sge) live(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	var folders []string
	wanted := map[job.Handle]bool{}
	for _, handle := range jobs {
		folders, wanted[job.Handle{ID: handle.ID, Folder: handle.Folder}] = append(folders, handle.Folder), true
	}
	found, err := s.Find(ctx, cluster, folders)
	return slices.DeleteFunc(found, func(status job.Status) bool { return !wanted[status.Handle] }), err
}

// Status does without qacct, which learns of an end late, and reads all of a site's history for each answer.
func (s *sge) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	live, err := s.live(ctx, cluster, jobs)
	if err != nil {
		return nil, err
	}
	explainErrors(ctx, cluster, live)
	return kit.Statuses(ctx, cluster, jobs, live)
}

var errorReason = regexp.MustCompile(`(?m)^error reason\s+\d+:\s+(?:[\d/]+ [\d:]+ \[[\d:]+\]: )?(?:error: )?(.*)$`)

// explainErrors asks about the first job that could not start. The others' cause is usually the same.
func explainErrors(ctx context.Context, cluster backend.Cluster, live []job.Status) {
	if i := slices.IndexFunc(live, func(status job.Status) bool { return status.Held }); i >= 0 {
		details, _ := tools.Output(ctx, cluster, shell.Join("qstat", "-j", live[i].ID))
		if match := errorReason.FindStringSubmatch(details); match != nil {
			live[i].Reason += ": " + match[1]
		}
	}
}

// Cancel gives the scripts their TERM first, since qdel sends only KILL.
func (s *sge) Cancel(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) error {
	live, err := s.live(ctx, cluster, jobs)
	if err != nil || len(live) == 0 {
		return err
	}
	words, handles := []string{"qdel"}, []job.Handle{}
	for _, status := range live {
		words, handles = append(words, status.ID), append(handles, status.Handle)
	}
	if err := kit.Stop(ctx, cluster, handles); err != nil {
		return err
	}
	result, err := tools.Run(ctx, cluster, shell.Join(words...)+" 2>&1")
	if err != nil || result.Status == 0 {
		return err
	}
	// qdel also fails for a job that has just ended.
	for line := range strings.Lines(string(result.Stdout)) {
		if !deleted.MatchString(line) {
			return fmt.Errorf("qdel: %s", strings.TrimSpace(line))
		}
	}
	if len(result.Stdout) == 0 {
		return fmt.Errorf("qdel: %w", result.Err())
	}
	return nil
}

var deleted = regexp.MustCompile(`does not exist|has deleted|for deletion|already in deletion`)
