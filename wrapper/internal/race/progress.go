package race

import (
	"cmp"
	"fmt"
	"slices"

	"jobrace/shared/job"
)

// Progress is how far an array has come. Its JSON is a public interface.
type Progress struct {
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Completed int `json:"completed"`
	// These are in the form that --array takes.
	Failed    job.Indices `json:"failed"`
	Cancelled job.Indices `json:"cancelled"`
	// WastedStarts counts the siblings that started on a peer and did not get their task.
	WastedStarts int `json:"wasted_starts"`
}

// A Share is one cluster's part of an array.
type Share struct {
	Pending int `json:"pending"`
	Running int `json:"running"`
	Ended   int `json:"ended"`
}

func (s State) arraySummary() Summary {
	a, home := s.Array, s.Home
	summary := Summary{ID: home.Status.ID, State: string(job.Pending), Winner: a.First, Reason: a.Remark}
	progress := &Progress{Total: a.All.Len(), Failed: a.Failed, Cancelled: a.Cancelled, WastedStarts: a.Wasted}
	clusters := []string{home.Cluster}
	for _, target := range s.Targets {
		if !slices.Contains(clusters, target.Cluster) {
			clusters = append(clusters, target.Cluster)
		}
	}
	for _, cluster := range clusters {
		sibling := s.arraySibling(cluster)
		summary.Siblings, progress.Running = append(summary.Siblings, sibling), progress.Running+sibling.Tasks.Running
	}
	progress.Completed = a.Over.Len() - a.Failed.Len() - a.Cancelled.Len()
	progress.Pending = max(progress.Total-a.Over.Len()-progress.Running, 0)
	summary.Tasks = progress
	if a.First != "" {
		summary.State, summary.WinnerJob = string(job.Running), summary.ID
	}
	if own := &summary.Siblings[0]; !s.Rules.HomeOut {
		own.Tasks.Pending = progress.Pending
		if own.Tasks.Running == 0 && progress.Pending > 0 {
			own.State, own.Reason = string(job.Pending), cmp.Or(own.Reason, home.Status.Blocked, home.Status.Reason)
		}
	}
	switch {
	case s.Outcome != nil && !s.needsFinish():
		summary.State, summary.ExitCode = string(s.Outcome.State), s.Outcome.ExitCode
	case s.Cancelled:
		summary.Reason = joinTexts("being cancelled", summary.Reason)
	case s.KeptHome != "":
		summary.Reason = joinTexts("not spread any further: "+s.KeptHome, summary.Reason)
	}
	return summary
}

func (s State) arraySibling(cluster string) Sibling {
	a := s.Array
	sibling := Sibling{Cluster: cluster, State: Waiting, Tasks: &Share{Ended: a.Ended[cluster]}}
	out := cluster != s.Home.Cluster
	if !out {
		sibling.JobID, sibling.Reason = s.Home.Status.ID, s.trouble(AtHome)
	}
	for i, target := range s.Targets {
		if target.Cluster == cluster {
			out, sibling.Reason = out && target.Out+target.Note != "", cmp.Or(sibling.Reason, target.Out, target.Note)
			sibling.Tasks.Pending += a.count(func(o *Offer) bool { return o.pendsOn(i) && o.isQueuedOn(i) })
		}
	}
	for _, o := range a.Offers {
		if o.Report.Winner == cluster && o.Report.Outcome == nil {
			sibling.Tasks.Running, sibling.Reason = sibling.Tasks.Running+1, cmp.Or(o.Report.Trouble, sibling.Reason)
		}
	}
	if cluster == s.Home.Cluster && s.Outcome == nil {
		sibling.Tasks.Running = a.Throttle.Running[0]
	}
	switch {
	case sibling.Tasks.Running > 0:
		sibling.State = string(job.Running)
	case sibling.Tasks.Pending > 0:
		sibling.State = string(job.Pending)
	case s.Outcome != nil && a.FailedOn[cluster] > 0:
		sibling.State = string(job.Failed)
		sibling.Reason = joinTexts(fmt.Sprint(a.FailedOn[cluster], " of its tasks failed"), sibling.Reason)
	case s.Outcome != nil && sibling.Tasks.Ended > 0:
		sibling.State, sibling.Reason = string(job.Completed), ""
	case out || s.Outcome != nil:
		sibling.State = Skipped
	case cluster != s.Home.Cluster:
		sibling.Reason = cmp.Or(sibling.Reason, s.whyNoTasks())
	}
	return sibling
}

// whyNoTasks says why a peer that could take tasks has none.
func (s State) whyNoTasks() string {
	a := s.Array
	switch {
	case s.Cancelled:
		return jobCancelled.text
	case s.KeptHome != "":
		return s.KeptHome
	case a.Throttle.Limit > 0 && s.spare(slices.Max(a.Throttle.Running[:])) <= 0:
		return fmt.Sprintf("the array's limit of %%%d leaves no place for it, and home keeps one", a.Throttle.Limit)
	case s.Home.Status.Blocked != "" && a.Waiting.IsZero():
		return homeBlocked.about(s.Home.Status.Blocked).text
	case !s.Home.Open && !s.Home.EnterAt.IsZero():
		return "home has a head start"
	case a.count((*Offer).isUndecided) > 0:
		return "tasks are being dealt"
	}
	return "no task is waiting"
}

// TaskSummary describes one task of the array that has no race of its own. in is empty unless it ran on a peer.
func (s State) TaskSummary(index int, in PeerJob) Summary {
	a, summary := s.Array, Summary{State: string(job.Pending), Winner: s.Home.Cluster, Siblings: []Sibling{}}
	switch {
	case a.Failed.Has(index):
		summary.State = string(job.Failed)
	case a.Cancelled.Has(index):
		summary.State, summary.Winner = string(job.Cancelled), ""
	case a.Over.Has(index):
		summary.State, summary.ExitCode = string(job.Completed), new(0)
	case a.Running.Has(index):
		summary.State = string(job.Running)
	default:
		summary.Winner = ""
	}
	if in.Cluster != "" {
		summary.Winner, summary.WinnerJob, summary.ExitCode = in.Cluster, in.Handle.ID, &in.ExitCode
	}
	if in.Signal != 0 {
		summary.ExitCode = new(128 + in.Signal)
	}
	return summary
}
