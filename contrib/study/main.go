// Command study turns the reports that the script run has made into the tables and the plot of docs/speed.md.
// It is a module of its own, so that jobrace does not depend on the plotting library.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
)

// The names of the ways and the layouts, as jobrace study gives them.
const (
	alone      = "home alone"
	earliest   = "sbatch -M"
	federation = "Slurm's federation"
	jobrace    = "jobrace"
	shared     = "one shared queue"

	equal   = "3 equal clusters"
	unequal = "3 unequal clusters"
)

// logs pairs the reports on each log with its title.
var logs = []struct{ report, title string }{{"kth", "KTH"}, {"metacentrum", "MetaCentrum"}}

type waits struct {
	Seconds, Ratio float64
	Alone          float64 `json:"alone_seconds"`
	Least          float64 `json:"least_ratio"`
	Most           float64 `json:"most_ratio"`
}

// A row is for all clusters, and has one for each.
type row struct {
	Way            string
	Share          int
	Racers, Others *waits
	Submissions    float64 `json:"submissions_per_job"`
	WastedStarts   float64 `json:"wasted_starts_per_job"`
	Requests       float64 `json:"requests_per_minute"`
	Clusters       []row
}

// reports is the folder that holds them.
type reports string

func (folder reports) row(report, layout, way string, share int) row {
	var parsed struct {
		Layouts []struct {
			Name string
			Rows []row
		}
	}
	text, err := os.ReadFile(filepath.Join(string(folder), report+".json"))
	if err == nil {
		err = json.Unmarshal(text, &parsed)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, l := range parsed.Layouts {
		i := slices.IndexFunc(l.Rows, func(r row) bool { return r.Way == way && r.Share == share })
		if l.Name == layout && i >= 0 {
			return l.Rows[i]
		}
	}
	log.Fatalf("the report %s has no row for %s with %s at %d%%", report, layout, way, share)
	return row{}
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: study REPORTS PLOT.svg")
		os.Exit(2)
	}
	folder := reports(os.Args[1])
	folder.printTables()
	if err := folder.drawPlot(os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
