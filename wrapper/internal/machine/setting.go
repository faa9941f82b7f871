package machine

import (
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
)

// A Setting is the federation as seen from this machine, whose own clusters have no ssh in it.
type Setting struct {
	Machine
	*federation.Federation
	// Homes names the clusters that own the ids of this machine's jobs, and Homeless says why there is none.
	Homes    []string
	Homeless error
	// Own names the cluster that the real sbatch submits to, if there is one.
	Own string
}

// LoadSetting fails with ErrNoFile or ErrNoClusters if there is nothing to race on.
func LoadSetting() (Setting, error) {
	m, fed, err := load()
	s := Setting{Machine: m, Federation: fed}
	if err != nil {
		return s, err
	}
	hasPool := FindReal("condor_submit").Path != ""
	home, err := m.homeIn(fed, job.Slurm)
	pool, poolErr := m.homeIn(fed, job.HTCondor)
	switch {
	case hasPool && m.Sbatch.Path == "":
		s.Homeless = poolErr
	case err != nil:
		s.Homeless = err
	default:
		s.settle(home.Entry)
	}
	if poolErr == nil && hasPool {
		s.settle(pool.Entry)
	}
	if home.Local {
		s.Own = home.Entry.Name
	}
	return s, nil
}

func (s *Setting) settle(home federation.Cluster) {
	s.Homes = slices.Compact(append(s.Homes, home.Name))
	s.Clusters[slices.Index(s.Names(), home.Name)] = home
}

// Named returns the clusters with these names, or with none, the homes and all that the file does not disable.
func (s Setting) Named(names []string) (clusters []federation.Cluster, err error) {
	if len(names) == 0 {
		isOff := func(c federation.Cluster) bool { return c.Disabled && !slices.Contains(s.Homes, c.Name) }
		return slices.DeleteFunc(slices.Clone(s.Clusters), isOff), nil
	}
	for _, name := range names {
		cluster, known := s.Federation.Cluster(name)
		if !known {
			return nil, UnknownCluster(name, s.Federation)
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// UnknownCluster is the error for a name that the file lacks.
func UnknownCluster(name string, fed *federation.Federation) error {
	hint := "it has " + strings.Join(fed.Names(), ", ")
	if near := federation.Suggest(name, fed.Names()); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("there is no cluster %q in %s; %s", name, fed.Path, hint)
}
