package condor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/submit"
)

// Again returns the runs of condor_submit that queue some jobs anew: one, if they are alike. Their macros are as they
// were expanded the first time, since the new jobs get other numbers.
func Again(jobs []submit.Past, on string) (replays []submit.Replay, err error) {
	first := jobs[0]
	if first.IsDistant {
		return nil, errors.New("a job of a pool that is reached over SSH can only be submitted by its description")
	}
	if first.Job.Array != nil {
		if jobs, err = fromHistory(first); err != nil {
			return nil, err
		}
	}
	var shapes []string
	clusters := map[string][]*condor.Description{}
	for _, past := range jobs {
		// What getenv has swept in must come that way again, or it would go to peers as a variable that the job names.
		var explicit, inherited []string
		for _, pair := range past.Job.Env {
			name, _, _ := strings.Cut(pair, "=")
			if slices.Contains(past.Named, name) {
				explicit = append(explicit, pair)
			} else {
				inherited = append(inherited, pair)
			}
		}
		d, err := condor.Describe(past.Job, past.Call.Commands, explicit)
		if err != nil {
			return nil, err
		}
		if d.Set("race", "true"); on != "" {
			d.Set("race_clusters", on)
		}
		shape := d.Shape()
		if clusters[shape] == nil {
			shapes = append(shapes, shape)
			replays = append(replays,
				submit.Replay{Command: "condor_submit", Env: inherited, IsWholeEnv: condor.IsTrue(d.Get("getenv"))})
		}
		clusters[shape] = append(clusters[shape], d)
	}
	for i, shape := range shapes {
		text, err := condor.Cluster(clusters[shape])
		if err != nil {
			return nil, err
		}
		replays[i].Input = []byte(text)
	}
	return replays, nil
}

// fromHistory returns the wanted jobs of a large cluster, of which jobrace keeps no record each.
func fromHistory(array submit.Past) (jobs []submit.Past, err error) {
	least, greatest := array.Tasks.Bounds()
	among := fmt.Sprintf("ClusterId == %s && %s == %d && ProcId >= %d && ProcId <= %d",
		array.Job.ID, condor.SubmitTimeAttribute, array.Home.Status.Submitted, least, greatest)
	tool, query := New(nil).Tool, []string{"-long", "-match", strconv.Itoa(greatest - least + 1), "-constraint", among}
	listing, err := tool("condor_history", query, nil)
	if listing == "" {
		// A site's wrapper may have chosen another schedd.
		listing, _ = tool("condor_history", append(query, "-name", condor.ScheddOf(array.Job)), nil)
	}
	if err != nil && listing == "" {
		return nil, err
	}
	ads := map[int]condor.Ad{}
	for _, ad := range condor.ParseAds(listing) {
		ads[int(ad.Int("ProcId"))] = ad
	}
	for index := range array.Tasks.All() {
		if ads[index] == nil {
			return nil, fmt.Errorf("job %s.%d is not in the schedd's history, which alone knows its arguments",
				array.Job.ID, index)
		}
		var task submit.Past
		ad := condor.AsSubmitted(ads[index])
		task.Job, task.Call = condor.TaskOf(array.Job, index, ad), &store.Invocation{Commands: condor.HomeCommands(ad)}
		if _, why := condor.JobOf(ad, condor.Source{}); why != "" {
			return nil, fmt.Errorf("job %s cannot be described anew: %s", task.Job.ID, why)
		}
		task.Job.Env, task.Named = withPresentSecrets(task.Job.Env, array)
		jobs = append(jobs, task)
	}
	return jobs, nil
}

// withPresentSecrets returns the variables of one of an array's jobs, and the names of those that are not getenv's.
// Its secrets are as the array has them now.
func withPresentSecrets(old []string, array submit.Past) (env, named []string) {
	now := job.Variables(array.Job.Env...)
	for _, pair := range old {
		name, value, _ := strings.Cut(pair, "=")
		present, isSet := now[name]
		switch isSecret := slices.Contains(array.Withheld, name); {
		case isSecret && !isSet:
			continue
		case isSecret:
			value = present
		}
		if env = append(env, name+"="+value); slices.Contains(array.Named, name) || !isSet || value != present {
			named = append(named, name)
		}
	}
	return env, named
}
