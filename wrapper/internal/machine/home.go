package machine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
)

// A Home is the cluster that owns the ids of one submit command's jobs.
type Home struct {
	Machine
	Federation *federation.Federation
	// Entry is home's in the federation. If Local is set, the real command submits to it, and Entry has no ssh.
	Entry federation.Cluster
	Local bool
}

// Why a machine has no federation.
var (
	ErrNoFile     = errors.New("there is no federation file")
	ErrNoClusters = errors.New("lists no clusters")
)

// A HomelessError says that a sound federation file gives this machine no home.
type HomelessError struct{ error }

// FindHome returns the home of the jobs that are written in a dialect.
func FindHome(dialect string) (Home, error) {
	m, fed, err := load()
	if err != nil {
		return Home{Machine: m}, err
	}
	return m.homeIn(fed, dialect)
}

func load() (Machine, *federation.Federation, error) {
	path, found := federation.Locate()
	if !found {
		return Machine{}, nil, fmt.Errorf("%w at %s", ErrNoFile, path)
	}
	fed, err := federation.Load(path)
	if err != nil {
		return Machine{}, nil, err
	}
	m, err := This()
	if err == nil && len(fed.Clusters) == 0 {
		err = fmt.Errorf("%s %w", path, ErrNoClusters)
	}
	return m, fed, err
}

// DistantHome returns the name of the cluster that is home to this machine's jobs, if that is another machine.
func DistantHome() (name string) {
	for _, dialect := range []string{job.HTCondor, job.Slurm} {
		switch home, err := FindHome(dialect); {
		case err == nil && home.Local:
			return ""
		case err == nil:
			name = home.Entry.Name
		}
	}
	return name
}

func (m Machine) homeIn(fed *federation.Federation, dialect string) (Home, error) {
	home, command := Home{Machine: m, Federation: fed}, m.Sbatch
	if dialect == job.HTCondor {
		command = FindReal("condor_submit")
	}
	hasNoSSH := func(c federation.Cluster) bool { return c.SSH == "" }
	for _, matches := range []func(federation.Cluster) bool{m.BelongsTo, hasNoSSH} {
		i := slices.IndexFunc(fed.Clusters, func(c federation.Cluster) bool {
			return c.Scheduler == dialect && matches(c)
		})
		if i >= 0 && command.Path != "" {
			home.Entry, home.Local = fed.Clusters[i], true
			home.Entry.SSH = ""
			return home, nil
		}
	}
	var err error
	if dialect == job.HTCondor {
		home.Entry, err = distantPool(fed, command)
	} else {
		home.Entry, err = m.distantCluster(fed)
	}
	if err != nil {
		return home, HomelessError{err}
	}
	return home, nil
}

// BelongsTo reports whether an entry is named as this machine's cluster, or for a pool, as this machine.
func (m Machine) BelongsTo(c federation.Cluster) bool {
	if c.Scheduler == job.HTCondor {
		return isThisHost(c.Name) || isThisHost(c.SSH)
	}
	return strings.EqualFold(c.Name, m.Cluster)
}

// distantCluster and distantPool send a job away from a machine with a scheduler only if the file names a home,
// since that scheduler's commands would not know its id.
func (m Machine) distantCluster(fed *federation.Federation) (federation.Cluster, error) {
	home, named := fed.Cluster(fed.Home)
	if !named {
		home = fed.Clusters[0]
	}
	switch {
	case home.Scheduler == job.Slurm && home.SSH == "":
		return home, fmt.Errorf("%s gives %s no `ssh`, and this machine has no sbatch", fed.Path, home.Name)
	case m.Sbatch.Path != "" && !named && home.SSH != "":
		return home, fmt.Errorf("this machine's cluster (%s) is not in %s", m.Cluster, fed.Path)
	}
	return home, nil
}

func distantPool(fed *federation.Federation, condorSubmit Command) (federation.Cluster, error) {
	isDistantPool := func(c federation.Cluster) bool { return c.Scheduler == job.HTCondor && c.SSH != "" }
	named, _ := fed.Cluster(fed.Home)
	first := slices.IndexFunc(fed.Clusters, isDistantPool)
	switch {
	case isDistantPool(named):
		return named, nil
	case condorSubmit.Path != "":
		return named, fmt.Errorf("this machine's pool is not in %s; add an entry {scheduler: htcondor} with no `ssh`",
			fed.Path)
	case first < 0:
		return named, fmt.Errorf("%s has no htcondor entry with `ssh`", fed.Path)
	}
	return fed.Clusters[first], nil
}

// isThisHost takes a name, or a destination such as user@host.
func isThisHost(name string) bool {
	host, _ := os.Hostname()
	name = name[strings.IndexByte(name, '@')+1:]
	short, _, _ := strings.Cut(host, ".")
	return name != "" && (strings.EqualFold(name, host) || strings.EqualFold(name, short))
}
