package main

import (
	"fmt"
	"strings"
)

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeader(titles ...string) {
	fmt.Println()
	printRow(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func minutes(seconds float64) string { return fmt.Sprintf("%.1f", seconds/60) }

func (w *waits) spread() string {
	if w == nil {
		return ""
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", w.Ratio, w.Least, w.Most)
}

// A setting is one row of a table: a share of racers in a layout of a report.
type setting struct {
	title, report, layout string
	share                 int
}

func (s setting) cells(figures ...string) []string {
	return append([]string{s.title, strings.TrimSuffix(s.layout, " clusters"), fmt.Sprint(s.share, "%")}, figures...)
}

func settings() (all []setting) {
	for _, l := range logs {
		all = append(all,
			setting{l.title, l.report, equal, 10}, setting{l.title, l.report, equal, 50},
			setting{l.title, l.report, equal, 100}, setting{l.title, l.report + "-peers", "2 equal clusters", 50},
			setting{l.title, l.report + "-peers", "5 equal clusters", 50}, setting{l.title, l.report, unequal, 50})
	}
	return all
}

func (folder reports) printTables() {
	folder.printRacers("log", settings())
	folder.printOthers()
	folder.printUnequal()
	folder.printRacers("variant", []setting{
		{"KTH, `head_start: 0s`", "kth-no-head-start", equal, 50},
		{"KTH, `head_start: 5m`", "kth-long-head-start", equal, 50},
		{"KTH, a copy takes 5 minutes", "kth-slow-copy", equal, 50},
		{"MetaCentrum on 1,600 CPUs", "crowded", equal, 50},
		{"The same, `max_queued: 100`", "crowded-100", equal, 50},
		{"The same, `max_queued: 1000`", "crowded-1000", equal, 50},
	})
}

func (folder reports) printRacers(title string, rows []setting) {
	printHeader(title, "clusters", "racers", alone, "`"+earliest+"`", federation, shared, jobrace, "over "+alone)
	for _, s := range rows {
		racers := func(way string) *waits { return folder.row(s.report, s.layout, way, s.share).Racers }
		limit := ""
		if s.share == 100 {
			limit = minutes(racers(shared).Seconds)
		}
		raced := racers(jobrace)
		printRow(s.cells(minutes(raced.Alone), minutes(racers(earliest).Seconds), minutes(racers(federation).Seconds),
			limit, minutes(raced.Seconds), raced.spread())...)
	}
}

func (folder reports) printOthers() {
	printHeader("log", "clusters", "racers", "others' wait", "submissions", "wasted starts", "requests a minute")
	for _, s := range settings() {
		r := folder.row(s.report, s.layout, jobrace, s.share)
		printRow(s.cells(r.Others.spread(), fmt.Sprintf("%.2f", r.Submissions),
			fmt.Sprintf("%.2f", r.WastedStarts), fmt.Sprintf("%.1f", r.Requests))...)
	}
}

func (folder reports) printUnequal() {
	printHeader("log", "clusters", "racers", "others, busy cluster", "large cluster", "quiet cluster", "its minutes")
	for _, l := range logs {
		for _, s := range []setting{{l.title, l.report, unequal, 10}, {l.title, l.report, unequal, 50}} {
			c := folder.row(s.report, s.layout, jobrace, s.share).Clusters
			printRow(s.cells(c[0].Others.spread(), c[1].Others.spread(), c[2].Others.spread(),
				minutes(c[2].Others.Alone)+" to "+minutes(c[2].Others.Seconds))...)
		}
	}
}
