package intake

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/store"
)

const slurm = "slurm"

// ShimsVariable makes the shims that submit nothing the real commands if it is off, as in jobrace's own queries.
const ShimsVariable = "JOBRACE_SHIMS"

// A Machine is where jobrace is being run.
type Machine struct {
	Sbatch RealCommand
	// Cluster is the name of the Slurm cluster that Sbatch submits to, if that can be told.
	Cluster string
	// QueueMemory is the longest that home's queue is taken to go on listing a job that has ended.
	QueueMemory time.Duration
	Store       store.Store
}

// ThisMachine looks at the machine whose real sbatch is given.
func ThisMachine(sbatch RealCommand) (Machine, error) {
	m := Machine{Sbatch: sbatch, QueueMemory: time.Hour}
	if sbatch.Path != "" {
		conf := readSlurmConf(sbatch.Path)
		if m.Cluster = settingIn(conf, "ClusterName"); m.Cluster == "" {
			m.Cluster = askClusterName()
		}
		seconds, _ := strconv.Atoi(settingIn(conf, "MinJobAge"))
		m.QueueMemory += time.Duration(seconds) * time.Second
	}
	var err error
	if host, _ := os.Hostname(); m.Cluster == "" && FindReal("condor_submit").Path != "" {
		m.Store, err = store.OpenAccessPoint(host)
	} else {
		m.Store, err = store.Open(m.Cluster)
	}
	return m, err
}

const largestSlurmConf = 16 << 20

// readSlurmConf returns the first slurm.conf that names a cluster. Asking would cost the controller a query.
func readSlurmConf(sbatch string) string {
	files := []string{os.Getenv("SLURM_CONF")}
	if files[0] == "" {
		files = []string{
			filepath.Join(sbatch, "../../etc/slurm.conf"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf",
		}
	}
	for _, file := range files {
		if conf, _ := smallfile.Read(file, largestSlurmConf); settingIn(string(conf), "ClusterName") != "" {
			return string(conf)
		}
	}
	return ""
}

// settingIn returns a value of slurm.conf or of scontrol show config, in lower case.
func settingIn(settings, name string) (found string) {
	for line := range strings.Lines(settings) {
		if key, value, _ := strings.Cut(line, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			value, _, _ = strings.Cut(value, "#")
			found = strings.ToLower(strings.Trim(value, " \t\r\n\""))
		}
	}
	return found
}

// askClusterName asks scontrol once for each login node.
func askClusterName() string {
	base, err := store.Base()
	host, hostErr := os.Hostname()
	if err != nil || hostErr != nil {
		return ""
	}
	cache := filepath.Join(base, "cluster-of-"+host)
	if name, err := os.ReadFile(cache); err == nil {
		return string(name)
	}
	name := settingIn(askConfig(), "ClusterName")
	if name != "" && os.MkdirAll(base, 0o700) == nil {
		_ = atomicfile.Write(cache, []byte(name))
	}
	return name
}

// askConfig returns what scontrol show config prints.
func askConfig() string {
	// The shim of that name would come back here.
	scontrol := FindReal("scontrol").Path
	if scontrol == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	ask := exec.CommandContext(ctx, scontrol, "show", "config")
	ask.Env = append(os.Environ(), ShimsVariable+"=off")
	config, _ := ask.Output()
	return string(config)
}

// Home picks the cluster that owns this machine's jobs. It is local if the real sbatch submits to it.
func (m Machine) Home(fed *federation.Federation) (home federation.Cluster, local bool, err error) {
	if m.Sbatch.Path != "" {
		for _, matches := range []func(federation.Cluster) bool{
			func(c federation.Cluster) bool { return c.Scheduler == slurm && strings.EqualFold(c.Name, m.Cluster) },
			func(c federation.Cluster) bool { return c.Scheduler == slurm && c.SSH == "" },
		} {
			if i := slices.IndexFunc(fed.Clusters, matches); i >= 0 {
				home = fed.Clusters[i]
				home.SSH = ""
				return home, true, nil
			}
		}
	}
	home, named := fed.Cluster(fed.Home)
	if !named {
		home = fed.Clusters[0]
	}
	switch {
	case home.Scheduler == slurm && home.SSH == "":
		return home, false, fmt.Errorf("%s gives %s no `ssh`, and this machine has no sbatch", fed.Path, home.Name)
	case m.Sbatch.Path != "" && !named && home.SSH != "":
		// Sending the job elsewhere would give an id that this machine's squeue does not know.
		return home, false, fmt.Errorf("this machine's cluster (%s) is not in %s", m.Cluster, fed.Path)
	}
	return home, false, nil
}
