package remote

import (
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/store"
)

// parentsOf returns the unfinished jobs whose end a job waits for, directly or not.
func parentsOf(j job.Job, st store.Store) []store.Parent {
	var parents []store.Parent
	dependency := sbatch.ParseDependency(j.Components[0].Options.Value("dependency"))
	for _, term := range dependency.Terms {
		parent := store.Parent{ID: term.Job, Corresponding: term.Kind == "aftercorr", OneOf: dependency.Any}
		switch term.Kind {
		case "after":
		case "singleton":
			for _, r := range st.ActiveRaces(nil) {
				if record, err := r.Record(); err == nil && !r.IsTask() && record.Job.Name == j.Name {
					parents = append(parents, store.Parent{ID: r.ID(), OneOf: dependency.Any})
				}
			}
		default:
			parents = append(parents, parent)
		}
	}
	return st.Lineage(parents)
}
