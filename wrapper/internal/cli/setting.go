package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

// A setting is the federation as seen from this machine, whose own cluster has no ssh in it.
type setting struct {
	intake.Machine
	*federation.Federation
	// homes names the clusters that own the ids of sbatch's and condor_submit's jobs. homeless says why there is none.
	homes    []string
	homeless error
}

const initHint = "; `jobrace init` writes one"

func loadSetting() (s setting, err error) {
	if s.Machine, err = thisMachine(); err != nil {
		return s, err
	}
	path, found := federation.Locate()
	if !found {
		return s, errors.New("there is no federation file at " + path + initHint)
	}
	if s.Federation, err = federation.Load(path); err != nil {
		return s, err
	}
	if len(s.Clusters) == 0 {
		return s, fmt.Errorf("%s lists no clusters; `jobrace init` finds them", path)
	}
	hasPool := intake.FindReal("condor_submit").Path != ""
	home, _, err := s.Machine.Home(s.Federation)
	pool, _, poolErr := intake.HomePool(s.Federation, hasPool)
	if s.homeless = err; hasPool && s.Sbatch.Path == "" {
		s.homeless = poolErr
	} else if err == nil {
		s.settle(home)
	}
	if poolErr == nil && hasPool {
		s.settle(pool)
	}
	return s, nil
}

func (s *setting) settle(home federation.Cluster) {
	s.homes = append(s.homes, home.Name)
	s.Clusters[slices.Index(s.Names(), home.Name)] = home
}

// named returns the clusters with these names, or with none, all that the file does not disable.
func (s setting) named(names []string) (clusters []federation.Cluster, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(s.Clusters), func(c federation.Cluster) bool { return c.Disabled && !slices.Contains(s.homes, c.Name) }), nil
	}
	for _, name := range names {
		cluster, known := s.Federation.Cluster(name)
		if !known {
			return nil, intake.UnknownCluster(name, s.Federation)
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// loadClusters is loadSetting and named.
func loadClusters(names []string) (setting, []federation.Cluster, error) {
	s, err := loadSetting()
	if err != nil {
		return s, nil, err
	}
	clusters, err := s.named(names)
	return s, clusters, err
}

func thisMachine() (intake.Machine, error) { return intake.ThisMachine(intake.FindReal("sbatch")) }

// withSites gives a command connections and backends of its own, beside the agent's.
func withSites(st store.Store, use func(context.Context, *stage.Sites) error) error {
	runtime, err := site.NewRuntimeDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(runtime)
	sites := stage.New(st, runtime, io.Discard)
	defer sites.Close()
	active, _ := st.Active()
	for key := range active {
		if record, err := st.Race(key).Record(); err == nil {
			state, _ := st.Race(key).State(record)
			sites.Track(record, state)
		}
	}
	return use(context.Background(), sites)
}
