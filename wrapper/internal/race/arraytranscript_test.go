package race

import (
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// settings are the words of a transcript's line, as NAME=VALUE or NAME.
type settings map[string]string

func settingsFrom(words []string) settings {
	set := settings{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		set[name] = value
	}
	return set
}

func (s settings) has(name string) bool {
	_, found := s[name]
	return found
}

func (s settings) number(name string) int {
	n, _ := strconv.Atoi(s[name])
	return n
}

func (s settings) tasks(name string) job.Indices {
	tasks, _ := job.ParseIndices(s[name])
	return tasks
}

// status is home's word on the whole array.
func (s settings) status() job.Status {
	tasks := job.Tasks{
		Waiting:   s.tasks("waiting"),
		Running:   s.tasks("running"),
		Completed: s.tasks("completed"),
		Awaited:   s.tasks("awaited"),
		Throttle:  s.number("throttle"),
	}
	tasks.Live = tasks.Waiting.With(tasks.Running)
	return job.Status{State: job.Pending, Started: s.has("running") || s.has("completed"), Tasks: &tasks}
}

// arrayEvent reads the events that only an array's race hears.
func (p *player) arrayEvent(words []string) Event {
	set := settingsFrom(words[1:])
	number, _ := strconv.Atoi(words[1])
	switch words[0] {
	case "tasks":
		return Reported{Target: AtHome, Status: set.status(), AsOf: p.now}
	case "task":
		return TaskReported{Index: number, Report: p.taskReport(number, set)}
	case "throttled":
		return Throttled{Limit: number, Status: set.status()}
	case "recorded":
		return TaskRecorded{Index: number}
	case "removed":
		return TaskRemoved{Index: number}
	case "released":
		return DependentsReleased{Tasks: set.tasks("tasks")}
	case "history":
		return HistoryRead{Asked: set.tasks("asked"), Tasks: *set.status().Tasks}
	}
	p.Fatalf("unknown event %q", words[0])
	return nil
}

// taskReport answers the task's latest assignment.
func (p *player) taskReport(index int, set settings) TaskReport {
	assignment := p.state.Array.Offer(index).Assignment
	report := TaskReport{
		Round:  assignment.Round,
		Target: AtHome,
		Winner: set["on"],
		AtGate: set.has("at-gate"),
		Permit: assignment.Permit,
	}
	switch {
	case set.has("completed"):
		report.Outcome, report.Kept, report.Settled = &job.Outcome{State: job.Completed}, set.has("anchor"), true
	case set.has("runs"):
		report.Target = assignment.Targets[0]
	default:
		report.Undecided = true
		for _, target := range assignment.Targets {
			report.Contest = append(report.Contest, Standing{Target: target, Queued: true})
		}
	}
	return report
}
