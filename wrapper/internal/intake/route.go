package intake

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"jobrace/shared/federation"
	"jobrace/shared/job"
)

// A Route is where a call of sbatch or condor_submit goes.
type Route struct {
	Machine
	// Plain says why jobrace has no part in the call, if it has none. Broken is set too if the user should be told.
	Plain  string
	Broken error
	// Hint is set instead if the user may just not have set things up.
	Hint string

	Federation *federation.Federation
	Home       federation.Cluster
	// Local says that the real command submits to home.
	Local bool
}

// openFederation reports whether there are clusters to pick a home from. If not, it has set Plain.
func (r *Route) openFederation(sbatch RealCommand) bool {
	path, found := federation.Locate()
	if !found {
		r.Plain, r.Hint = "there is no federation file at "+path, noFileHint
		return false
	}
	var err error
	if r.Federation, err = federation.Load(path); err == nil {
		r.Machine, err = ThisMachine(sbatch)
	}
	switch {
	case err != nil:
		r.Plain, r.Broken = err.Error(), err
	case len(r.Federation.Clusters) == 0:
		r.Plain, r.Hint = path+" lists no clusters", noClustersHint
	}
	return r.Plain == ""
}

// HomePool picks the pool that owns this machine's HTCondor jobs. It is local if the real condor_submit submits to it.
func HomePool(fed *federation.Federation, hasHTCondor bool) (home federation.Cluster, local bool, err error) {
	pools := slices.DeleteFunc(slices.Clone(fed.Clusters), func(c federation.Cluster) bool { return c.Scheduler != job.HTCondor })
	for _, matches := range []func(federation.Cluster) bool{
		func(c federation.Cluster) bool { return isThisHost(c.Name) || isThisHost(c.SSH) },
		func(c federation.Cluster) bool { return c.SSH == "" },
	} {
		if i := slices.IndexFunc(pools, matches); i >= 0 && hasHTCondor {
			home = pools[i]
			home.SSH = ""
			return home, true, nil
		}
	}
	pools = slices.DeleteFunc(pools, func(c federation.Cluster) bool { return c.SSH == "" })
	named := slices.IndexFunc(pools, func(c federation.Cluster) bool { return c.Name == fed.Home })
	switch {
	case named >= 0:
		return pools[named], false, nil
	case hasHTCondor:
		// Sending the job elsewhere would give an id that this machine's condor_q does not know.
		return home, false, fmt.Errorf("this machine's pool is not in %s; add an entry {scheduler: htcondor} with no `ssh`", fed.Path)
	case len(pools) == 0:
		return home, false, fmt.Errorf("%s has no htcondor entry with `ssh`", fed.Path)
	}
	return pools[0], false, nil
}

// isThisHost takes a name, or a destination such as user@host.
func isThisHost(name string) bool {
	host, _ := os.Hostname()
	name = name[strings.IndexByte(name, '@')+1:]
	short, _, _ := strings.Cut(host, ".")
	return name != "" && (strings.EqualFold(name, host) || strings.EqualFold(name, short))
}
