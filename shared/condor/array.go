package condor

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"jobrace/shared/job"
)

// arrayContext is a job.Array's Context, and so a stored format.
type arrayContext struct {
	Schedd   string    `json:"schedd"`
	Clusters string    `json:"clusters,omitempty"`
	Listed   [2]string `json:"listed,omitzero"`
	// These are the Source's.
	Attributes []string `json:"attributes,omitempty"`
	Added      []string `json:"added,omitempty"`
	Unknown    []string `json:"unknown,omitempty"`
}

// ArrayOf returns what makes a job stand for the whole cluster of which ad is one job, or the factory.
func ArrayOf(ad Ad, source Source, schedd string) (job.Array, error) {
	indices, err := job.ParseIndices(fmt.Sprint("0-", ad.Int("TotalSubmitProcs")-1))
	if err != nil {
		return job.Array{}, fmt.Errorf("the schedd does not say how many jobs cluster %d has", ad.Int("ClusterId"))
	}
	context := arrayContext{
		Schedd: schedd, Clusters: ad.Text(ClustersAttribute), Listed: Listed(ad), Added: source.added,
	}
	context.Attributes = slices.Sorted(maps.Keys(source.attributes))
	context.Unknown = slices.Sorted(maps.Keys(source.made))
	for _, name := range slices.Sorted(maps.Keys(ad)) {
		switch {
		case source.made[name] || source.attributes[name]:
		case source.isUnknown(name):
			context.Unknown = append(context.Unknown, name)
		case source.isCustom(name) || name == "requestmemory" && source.asksForMemory():
			context.Attributes = append(context.Attributes, name)
		}
	}
	text, err := json.Marshal(context)
	return job.Array{Indices: indices, Context: string(text)}, err
}

func contextOf(array job.Job) (context arrayContext) {
	_ = json.Unmarshal([]byte(array.Array.Context), &context)
	return context
}

// ScheddOf returns the name of the schedd that holds an array.
func ScheddOf(array job.Job) string { return contextOf(array).Schedd }

// TaskOf returns one job of an array. ad is nil if that job has left the queue.
func TaskOf(array job.Job, index int, ad Ad) job.Job {
	context, task := contextOf(array), &job.Task{Array: array.ID, Index: index}
	source := Source{attributes: map[string]bool{}, made: map[string]bool{}, added: context.Added}
	for _, name := range context.Unknown {
		source.made[name] = true
	}
	for _, name := range context.Attributes {
		source.attributes[name] = true
	}
	j := array
	j.ID, j.Array = fmt.Sprint(array.ID, ".", index), nil
	if ad != nil {
		j, task.StaysHome = JobOf(ad, source)
		j.Umask, j.SubmitDir, j.Inputs = array.Umask, j.Dir, WithLinkTargets(j.Inputs)
	}
	if !IsTrue(ad.Text(RaceAttribute)) || ad.Text(ClustersAttribute) != context.Clusters {
		task.StaysHome = "its race or race_clusters is not that of its cluster's first job"
	} else if Listed(ad) != context.Listed {
		task.StaysHome = "its race_send or race_fetch is not that of its cluster's first job"
	}
	j.Task = task
	return j
}

// WithLinkTargets adds what the inputs that are links lead to, since HTCondor transfers that.
func WithLinkTargets(inputs []string) []string {
	for _, name := range inputs {
		if target, err := os.Readlink(name); err == nil {
			inputs = append(inputs, Absolute(filepath.Dir(name), target))
		}
	}
	return inputs
}
