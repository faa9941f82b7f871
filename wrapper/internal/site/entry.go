package site

import (
	"context"
	"fmt"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/engine"
	"jobrace/wrapper/internal/placement"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

// An Entry is one job on its way to one cluster.
type Entry struct {
	*Site
	record  store.Record
	job     job.Job
	variant int
	asHome  bool
}

// Entry readies whole, the record's job with its script and environment, for a lane or for race.AtHome.
func (s *Sites) Entry(ctx context.Context, record store.Record, whole job.Job, lane int) (Entry, error) {
	homeCluster, _ := record.Federation.Cluster(record.Home.Cluster)
	e := Entry{Site: s.For(homeCluster), record: record, job: whole, asHome: lane == race.AtHome}
	home, cluster, err := e.AsHome(ctx)
	if err == nil {
		e.job, err = home.Read(ctx, cluster, whole)
	}
	if err != nil {
		return e, fmt.Errorf("%s: %w", homeCluster.Name, err)
	}
	if !e.asHome {
		target, _ := record.Federation.Cluster(record.Lanes[lane].Cluster)
		e.Site, e.variant = s.For(target), record.Lanes[lane].Variant
	}
	if e.ssh == "" {
		e.job.Env = placement.AllVariables(whole.Env)
		return e, nil
	}
	login, err := s.login.get(ctx)
	if err != nil {
		return e, fmt.Errorf("reading this machine's login environment: %w", err)
	}
	e.job.Env = placement.OwnVariables(whole.Env, login, record.Named)
	return e, nil
}

// Vet says whether the cluster can take the job, and where its files would go. It changes nothing there.
// command is what the scheduler would be given.
func (e Entry) Vet(ctx context.Context) (place placement.Placement, command string, err error) {
	client, cluster, err := e.open(ctx)
	if err != nil {
		return place, "", err
	}
	if place, err = e.Place(ctx, e.record.Federation, e.job); err != nil {
		return place, "", err
	}
	submission, err := e.Submission(place, place.AttemptFolder("ID"))
	if err != nil {
		return place, "", err
	}
	if command, err = client.Check(ctx, cluster, submission); err != nil {
		return place, "", err
	}
	if err := e.meetsEngineNeeds(ctx, place); err != nil {
		return place, "", err
	}
	return place, command, e.runCheck(ctx)
}

func (e Entry) meetsEngineNeeds(ctx context.Context, place placement.Placement) error {
	needs := engine.Recognise(e.job)
	for _, folder := range place.Folders {
		if needs.SamePaths && folder.There != folder.Home {
			return backend.Refused(fmt.Errorf("%s needs %s under the same name there, and it is %s; see `paths`", needs.Engine, folder.Home, folder.There))
		}
	}
	if needs.Python == "" {
		return nil
	}
	python, _ := place.Map(needs.Python)
	probe := []string{python, "-c", fmt.Sprintf("import importlib.util as u; u.find_spec(%q) and print(1)", needs.Module)}
	for _, pair := range e.job.Env {
		if rewritten, _ := place.Rewrite(pair); strings.HasPrefix(pair, "PYTHONPATH=") {
			probe = append([]string{"env", rewritten}, probe...)
		}
	}
	cluster, _ := e.record.Federation.Cluster(e.name)
	script := "{ :\n" + cluster.Setup + "\n} >/dev/null; " + shell.Join(probe...) + "; :"
	found, err := e.fact(ctx, script, script)
	if err == nil && found == "" {
		err = backend.Refused(fmt.Errorf("%s needs %s with the module %s there", needs.Engine, python, needs.Module))
	}
	return err
}

// runCheck runs the cluster's own check, each line of which must succeed.
func (e Entry) runCheck(ctx context.Context) error {
	cluster, _ := e.record.Federation.Cluster(e.name)
	if cluster.Check == "" {
		return nil
	}
	result, err := e.runner.Run(ctx, remote.Command{Script: "cd; set -e; eval " + shell.Quote(cluster.Check)})
	if err == nil && result.Status != 0 {
		first, _, _ := strings.Cut(cluster.Check, "\n")
		err = backend.Refused(fmt.Errorf("its check (%s) failed: %s", first, result.Complaint()))
	}
	return err
}

// Submission returns what the backend gets for an attempt in the given folder.
func (e Entry) Submission(place placement.Placement, folder string) (backend.Submission, error) {
	cluster, _ := e.record.Federation.Cluster(e.name)
	adapted := e.job
	if !e.asHome {
		adapted = engine.Adapt(adapted)
	}
	translated, err := place.Translate(adapted, cluster, folder)
	if err != nil {
		return backend.Submission{}, backend.Refused(err)
	}
	return backend.Submission{
		Attempt: gate.Attempt{Job: translated, Folder: folder, Timeout: e.record.Rules.GateTimeout, Setup: cluster.Setup, AsHome: e.asHome},
		Options: cluster.OptionSets()[e.variant], Drop: cluster.Drop, Partitions: cluster.Partitions, GPUs: cluster.GPUs,
	}, nil
}
