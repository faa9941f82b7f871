package slurm

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/smallfile"
)

// resources leaves RSS out: Slurm sets it to the job's memory.
var resources = []struct {
	name   string
	number int
}{
	{"AS", unix.RLIMIT_AS}, {"CORE", unix.RLIMIT_CORE}, {"CPU", unix.RLIMIT_CPU}, {"DATA", unix.RLIMIT_DATA},
	{"FSIZE", unix.RLIMIT_FSIZE}, {"MEMLOCK", unix.RLIMIT_MEMLOCK}, {"NOFILE", unix.RLIMIT_NOFILE},
	{"NPROC", unix.RLIMIT_NPROC}, {"STACK", unix.RLIMIT_STACK},
}

// softLimits returns the limits that the real sbatch will find.
func softLimits() []job.Limit {
	// Go raises its own NOFILE, and puts the caller's back only before an exec, even one that fails.
	_ = syscall.Exec("", nil, nil)
	limits := make([]job.Limit, 0, len(resources))
	for _, resource := range resources {
		var limit unix.Rlimit
		if unix.Getrlimit(resource.number, &limit) == nil {
			limits = append(limits, job.Limit{Name: resource.name, Soft: int64(limit.Cur)})
		}
	}
	return limits
}

// userDefaults returns the options that the real sbatch will take from the user's defaults file.
func (f *Frontend) userDefaults() job.Options {
	const largest = 1 << 20
	home, _ := os.UserHomeDir()
	text, _ := smallfile.Read(filepath.Join(home, sbatch.DefaultsFile), largest)
	options := sbatch.ParseDefaults(string(text), "sbatch", f.Cluster)
	if options == nil || !strings.Contains(f.SlurmSetting("CliFilterPlugins"), sbatch.DefaultsPlugin) {
		return nil
	}
	return options
}
