package main

import (
	"context"
	"fmt"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
)

// Measure reads the attempts' own logs, and asks the schedd nothing.
func (*htcondor) Measure(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Figures, error) {
	journals, err := journalsOf(ctx, cluster, jobs)
	figures := make([]job.Figures, len(journals))
	for i, journal := range journals {
		figures[i] = readUsage(journal)
	}
	return figures, err
}

func (*htcondor) Sample(context.Context, backend.Cluster, job.Handle, []string) (job.Sample, error) {
	return job.Sample{}, backend.ErrNoSteps
}

// readUsage returns what a user log says of its job's latest run.
func readUsage(journal string) (f job.Figures) {
	milliseconds := func(t [4]int64) int64 { return 1000 * (((t[0]*24+t[1])*60+t[2])*60 + t[3]) }
	for line := range strings.Lines(journal) {
		var user, system [4]int64
		var resident int64
		switch value, label, _ := strings.Cut(strings.TrimSpace(line), "  -  "); {
		case strings.HasPrefix(line, fmt.Sprintf("%03d (", condor.Executing)):
			f = job.Figures{}
		case label == "Run Remote Usage":
			_, err := fmt.Sscanf(value, "Usr %d %d:%d:%d, Sys %d %d:%d:%d",
				&user[0], &user[1], &user[2], &user[3], &system[0], &system[1], &system[2], &system[3])
			f.Known, f.Usage.UserMs, f.Usage.SystemMs = err == nil, milliseconds(user), milliseconds(system)
		case label == "ResidentSetSize of job (KB)":
			_, _ = fmt.Sscan(value, &resident)
			f.Usage.MemoryKiB = max(f.Usage.MemoryKiB, resident)
		}
	}
	return f
}

// runSettings returns the attributes by which the history tells when and where a job ran, and what it used.
func runSettings(outcome job.Outcome) (settings []string) {
	if outcome.StartTime != 0 {
		for _, name := range []string{"JobStartDate", "JobCurrentStartDate", "JobCurrentStartExecutingDate"} {
			settings = append(settings, fmt.Sprint(name, "=", outcome.StartTime))
		}
		settings = append(settings, "LastRemoteHost="+condor.Quote(outcome.Nodes),
			fmt.Sprint("CommittedTime=", outcome.Seconds), fmt.Sprintf("LastRemoteWallClockTime=%d.0", outcome.Seconds))
	}
	for _, prefix := range []string{"", "Cumulative"} {
		settings = append(settings, fmt.Sprintf("%sRemoteUserCpu=%.3f", prefix, float64(outcome.Usage.UserMs)/1000),
			fmt.Sprintf("%sRemoteSysCpu=%.3f", prefix, float64(outcome.Usage.SystemMs)/1000))
	}
	if memory := outcome.Usage.MemoryKiB; memory > 0 {
		settings = append(settings, fmt.Sprint("ResidentSetSize=", memory),
			fmt.Sprint("MemoryUsage=", (memory+1023)>>10))
	}
	return settings
}
