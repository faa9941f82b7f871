package main

import (
	"slices"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// heldParkingTime is how the first release marked the hold that it put on a heterogeneous job.
const heldParkingTime = "2098-01-01T00:00:00"

// taskParkingTime differs from the time that an array has if it was submitted parked.
const taskParkingTime = "2099-01-01T00:01:00"

// isTime allows a day either way, because Slurm read the date in some caller's time zone.
func isTime(seconds int64, date string) bool {
	parsed, _ := time.Parse("2006-01-02T15:04:05", date)
	return time.Unix(seconds, 0).Sub(parsed).Abs() < 24*time.Hour
}

func (r row) beginsFarAway() bool {
	return isTime(r.begins, sbatch.ParkingTime) || isTime(r.begins, heldParkingTime)
}

func (r row) lacksBeginTime() bool { return !r.beginsFarAway() }

func (r row) ownsHold() bool { return r.mark.OwnsHold() || isTime(r.begins, heldParkingTime) }

// lacksHold spares a job that waits for others. That is a lock too, and Slurm looks at the dependencies of a held
// job only once a minute.
func (r row) lacksHold() bool { return !r.held && r.dependency == "" }

func (r row) lacksMark() bool { return !r.mark.OwnsHold() && (r.lacksHold() || r.ownsHold()) }

// isParked reports whether either of jobrace's locks is in place.
func (r row) isParked() bool { return r.beginsFarAway() || r.held && r.ownsHold() }

func (r row) isLoose() bool {
	return (r.isParked() || r.ownsHold()) && (r.lacksBeginTime() || r.lacksMark() || r.lacksHold())
}

// outlivesItsJob reports whether the row is the placeholder of a job that has succeeded.
func (r row) outlivesItsJob() bool { return r.mark == sbatch.Succeeded && r.isPending() }

// lock returns the commands that add what the pending parts of one job lack. A hold that is there already stays the
// user's. The begin time comes first, since only that fails for a job that has started.
func lock(parts []row) (commands []string) {
	commands = setBeginTime(parts)
	if i := slices.IndexFunc(parts, row.lacksMark); i >= 0 {
		commands = append(commands, setMark(nameOf(parts, row.lacksMark), parts[i].mark.WithOwnHold()))
	}
	if name := nameOf(parts, row.lacksHold); name != "" {
		commands = append(commands, shell.Join("scontrol", "uhold", name))
	}
	return commands
}

// setBeginTime also gives each task a record of its own. Slurm enters such a record in its accounts only if the update
// that splits it off changes its begin time, and splits nothing off for one that names all tasks of a record.
func setBeginTime(parts []row) (commands []string) {
	name := nameOf(parts, func(r row) bool { return r.lacksBeginTime() || r.sharesRecord })
	shared := slices.IndexFunc(parts, func(r row) bool { return r.sharesRecord })
	if name == "" {
		return nil
	}
	if shared < 0 {
		return []string{updateJob(name, "StartTime="+sbatch.ParkingTime)}
	}
	array, tasks := job.SplitTasks(name)
	_, last := parts[shared].tasks.Bounds()
	for _, some := range []job.Indices{tasks.Without(job.IndicesOf(last)), job.IndicesOf(last)} {
		if !some.IsZero() {
			commands = append(commands, updateJob(job.JoinTasks(array, some), "StartTime="+taskParkingTime))
		}
	}
	return commands
}

// unlocking returns the plan that undoes lock. The hold is lifted first and by itself: the user may have made it theirs
// since it was read, and it is then put back while the begin time still keeps the job.
func unlocking() plan {
	var released string
	releasable := func(r row) bool { return r.held && r.ownsHold() && r.reason != "JobHeldAdmin" }
	handedOver := func(r row) bool { return !r.held && !r.ownsHold() && r.beginsFarAway() }
	return func(q queue, handle job.Handle) []string {
		if released != "" {
			part := handle
			part.ID, released = released, ""
			if name := nameOf(q.pending(part), handedOver); name != "" {
				return []string{shell.Join("scontrol", "uhold", name)}
			}
		}
		if released = nameOf(q.pending(handle), releasable); released != "" {
			return []string{shell.Join("scontrol", "release", released)}
		}
		return unlock(q.pending(handle))
	}
}

// unlock takes the mark off last, so that an interrupted call leaves no hold that looks like the user's.
func unlock(parts []row) (commands []string) {
	if name := nameOf(parts, row.beginsFarAway); name != "" {
		commands = append(commands, updateJob(name, "StartTime=now"))
	}
	marked := func(r row) bool { return r.mark.OwnsHold() }
	if i := slices.IndexFunc(parts, marked); i >= 0 {
		commands = append(commands, setMark(nameOf(parts, marked), parts[i].mark.Original()))
	}
	return commands
}

func setMark(name string, mark sbatch.Mark) string {
	return updateJob(name, "DelayBoot="+mark.String())
}

// nameOf returns scontrol's name for those parts of one job that match, or nothing if none does.
// A heterogeneous job is changed as a whole.
func nameOf(parts []row, matches func(row) bool) string {
	var sets []job.Indices
	for _, r := range parts {
		switch {
		case !matches(r):
		case r.tasks.IsZero():
			return r.owner
		default:
			sets = append(sets, r.tasks)
		}
	}
	if sets == nil {
		return ""
	}
	return job.JoinTasks(parts[0].owner, job.Indices{}.With(sets...))
}

// pending returns the parts of a job that are pending, each with only those of its tasks that the handle names.
func (q queue) pending(handle job.Handle) (pending []row) {
	parts, _ := q.parts(handle)
	_, named := job.SplitTasks(handle.ID)
	for _, r := range parts {
		if !named.IsZero() {
			r.tasks, r.sharesRecord = r.tasks.Intersect(named), r.tasks.Len() > 1
		}
		if r.isPending() {
			pending = append(pending, r)
		}
	}
	return pending
}
