package intake

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/store"
)

const slurm = "slurm"

// ShimsVariable, set to off, makes squeue, sacct, scancel and scontrol the real commands. jobrace's own queries set it.
const ShimsVariable = "JOBRACE_SHIMS"

// A Machine is where jobrace is being run.
type Machine struct {
	Sbatch RealCommand
	// Cluster is the name of the Slurm cluster that Sbatch submits to, if that can be told.
	Cluster string
	Store   store.Store
}

// ThisMachine looks at the machine whose real sbatch is given.
func ThisMachine(sbatch RealCommand) (Machine, error) {
	m := Machine{Sbatch: sbatch}
	if sbatch.Path != "" {
		m.Cluster = localClusterName(sbatch.Path)
	}
	var err error
	m.Store, err = store.Open(m.Cluster)
	return m, err
}

// localClusterName reads slurm.conf where it can, because asking costs the controller a query.
func localClusterName(sbatch string) string {
	files := []string{os.Getenv("SLURM_CONF")}
	if files[0] == "" {
		files = []string{
			filepath.Join(sbatch, "../../etc/slurm.conf"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf",
		}
	}
	for _, file := range files {
		if conf, err := os.ReadFile(file); err == nil {
			if name := clusterNameIn(string(conf)); name != "" {
				return name
			}
		}
	}
	return askClusterName()
}

func clusterNameIn(settings string) (name string) {
	for line := range strings.Lines(settings) {
		if key, value, _ := strings.Cut(line, "="); strings.EqualFold(strings.TrimSpace(key), "ClusterName") {
			value, _, _ = strings.Cut(value, "#")
			name = strings.ToLower(strings.Trim(value, " \t\r\n\""))
		}
	}
	return name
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
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	ask := exec.CommandContext(ctx, "scontrol", "show", "config")
	ask.Env = append(os.Environ(), ShimsVariable+"=off")
	config, _ := ask.Output()
	name := clusterNameIn(string(config))
	if name != "" && os.MkdirAll(base, 0o700) == nil {
		_ = atomicfile.Write(cache, []byte(name))
	}
	return name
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
