// Package machine is where jobrace is being run: its real commands, its store, and which cluster is its home.
package machine

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/store"
)

// ShimsVariable makes the shims that submit nothing the real commands if it is off, as in jobrace's own queries.
const ShimsVariable = "JOBRACE_SHIMS"

// ShimsAreOff reads ShimsVariable.
func ShimsAreOff() bool { return os.Getenv(ShimsVariable) == "off" }

// A Machine is where jobrace is being run.
type Machine struct {
	Sbatch Command
	// Cluster is the name of the Slurm cluster that Sbatch submits to, if that can be told.
	Cluster string
	// QueueMemory is the longest that home's queue is taken to go on listing a job that has ended.
	QueueMemory time.Duration
	Store       store.Store
}

// This looks at this machine.
func This() (Machine, error) {
	sbatch := FindReal("sbatch")
	m := Machine{Sbatch: sbatch, QueueMemory: time.Hour}
	if sbatch.Path != "" {
		conf := readSlurmConf(sbatch.Path)
		m.Cluster = settingIn(conf, "ClusterName")
		if m.Cluster == "" {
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
			filepath.Join(sbatch, "../../etc/slurm.conf"),
			"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf",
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

// SlurmSetting returns a value of the configuration of this machine's Slurm, in lower case.
func (m Machine) SlurmSetting(name string) string {
	conf := readSlurmConf(m.Sbatch.Path)
	if settingIn(conf, name) == "" && (conf == "" || strings.Contains(strings.ToLower(conf), "\ninclude")) {
		conf = askConfig()
	}
	return settingIn(conf, name)
}
