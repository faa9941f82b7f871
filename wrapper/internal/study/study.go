// Package study replays logs of jobs with and without racing, and reports what that saves and costs.
package study

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"jobrace/shared/joblog"
	"jobrace/wrapper/internal/study/model"
)

// Options say what to compare. Peers, Unequal and Days count only for a single log, from which the clusters are made.
type Options struct {
	model.Settings
	Peers   []int
	Unequal bool
	// Shares are the percentages of users who race.
	Shares []int
	Seeds  int
	// Days is how many are replayed for each seed, or 0 for all.
	Days int
}

// A trial is one row of the report.
type trial struct {
	way   model.Way
	share int
}

func (o Options) trials() []trial {
	trials := []trial{{model.HomeAlone, 0}}
	for _, share := range o.Shares {
		trials = append(trials,
			trial{model.EarliestStart, share}, trial{model.Federation, share}, trial{model.Jobrace, share})
	}
	return append(trials, trial{model.SharedQueue, 100})
}

// Run makes the report. The same logs and options give the same one.
func Run(logs []joblog.Log, o Options) (Report, error) {
	report := Report{
		Seeds: o.Seeds, MaxQueued: o.MaxQueued, HeadStart: o.HeadStart.Seconds(), CopyTime: o.CopyTime.Seconds(),
	}
	for _, log := range logs {
		report.Logs = append(report.Logs, describe(log))
	}
	var layouts []layout
	if len(logs) > 1 {
		if err := report.comparePeriods(logs); err != nil {
			return report, err
		}
		layouts = append(layouts, loggedLayout(logs))
	} else {
		for _, peers := range o.Peers {
			layouts = append(layouts, equalLayout(logs[0], peers))
		}
		if o.Unequal {
			layouts = append(layouts, unequalLayout(logs[0]))
		}
	}
	for _, l := range layouts {
		rows, err := o.compare(l)
		if err != nil {
			return report, err
		}
		report.Layouts = append(report.Layouts, Layout{l.name, rows})
	}
	return report, nil
}

func (o Options) compare(l layout) ([]Row, error) {
	trials := o.trials()
	// tallies are by trial, seed and cluster.
	tallies := make([][][]tally, len(trials))
	for i := range tallies {
		tallies[i] = make([][]tally, o.Seeds)
	}
	var seeds errgroup.Group
	seeds.SetLimit(runtime.GOMAXPROCS(0))
	for seed := range o.Seeds {
		seeds.Go(func() error {
			w := l.draw(uint64(seed), time.Duration(o.Days)*day)
			if len(w.jobs) == 0 {
				return errors.New("the days that were drawn have no job; replay more of them")
			}
			var alone model.Result
			setup := model.Setup{Settings: o.Settings, CPUs: w.cpus, Jobs: w.jobs}
			for i, t := range trials {
				setup.Way, setup.Racers = t.way, w.racers(t.share)
				result, err := model.Replay(setup)
				if err != nil {
					return err
				}
				if t.way == model.HomeAlone {
					alone = result
				}
				tallies[i][seed] = tallyUp(setup, result, alone)
			}
			return nil
		})
	}
	if err := seeds.Wait(); err != nil {
		return nil, err
	}
	rows := make([]Row, len(trials))
	for i, t := range trials {
		rows[i] = Row{Way: t.way, Share: t.share, Figures: figures(tallies[i], 0, len(l.clusters))}
		for c, p := range l.clusters {
			rows[i].Clusters = append(rows[i].Clusters, Cluster{p.name, figures(tallies[i], c, c+1)})
		}
	}
	return rows, nil
}

func describe(log joblog.Log) Log {
	first, last := log.Span()
	described := Log{
		Name: log.Name, Jobs: len(log.Jobs), CPUs: log.CPUs, Days: float64(last-first) / float64(day),
		Notes: append([]string{}, log.Notes...),
	}
	users := map[string]bool{}
	var work, waited, waits float64
	for _, j := range log.Jobs {
		if j.User == "" || !users[j.User] {
			described.Users++
		}
		users[j.User], work = true, work+float64(j.CPUs)*j.Run.Seconds()
		if j.Wait >= 0 {
			waited, waits = waited+j.Wait.Seconds(), waits+1
		}
	}
	if users[""] {
		described.Notes = append(described.Notes, "each job without a user counts as a user of its own")
	}
	if waits > 0 {
		described.Wait = new(waited / waits)
	}
	described.Load = work / float64(log.CPUs) / max(last-first, time.Second).Seconds()
	if described.Load > 1 {
		described.Notes = append(described.Notes,
			"its jobs ask for more than its CPUs can do in that time, so waits grow with the length of the log")
	}
	return described
}

// comparePeriods looks for logs that cover different times, in which a cluster would seem to be idle.
func (r *Report) comparePeriods(logs []joblog.Log) error {
	const enough = 0.8
	begin, end := logs[0].Span()
	for i, log := range logs {
		first, last := log.Span()
		for _, other := range logs[:i] {
			if from, to := other.Span(); first > to || last < from {
				return fmt.Errorf("%s and %s cover different times; give logs of one period, or study one at a time",
					other.Name, log.Name)
			}
		}
		begin, end = min(begin, first), max(end, last)
	}
	for i, log := range logs {
		if first, last := log.Span(); float64(last-first) < enough*float64(end-begin) {
			r.Logs[i].Notes = append(r.Logs[i].Notes, fmt.Sprintf("it covers %.0f%% of the period; "+
				"its cluster is idle for the rest, which flatters racing", 100*float64(last-first)/float64(end-begin)))
		}
	}
	return nil
}
