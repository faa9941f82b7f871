package main

import (
	"testing"

	"jobrace/shared/job"
)

func TestUsageIsThatOfTheLatestRun(t *testing.T) {
	const journal = `001 (002.000.000) 2030-06-12 10:00:00 Job executing on host: <a>
	900000  -  ResidentSetSize of job (KB)
		Usr 0 00:09:00, Sys 0 00:00:09  -  Run Remote Usage
001 (002.000.000) 2030-06-12 11:00:00 Job executing on host: <b>
	4488  -  ResidentSetSize of job (KB)
	2000  -  ResidentSetSize of job (KB)
		Usr 1 01:00:02, Sys 0 00:01:00  -  Run Remote Usage
		Usr 1 01:09:02, Sys 0 00:01:09  -  Total Remote Usage
`
	want := job.Usage{UserMs: 90_002_000, SystemMs: 60_000, MemoryKiB: 4488}
	if got := readUsage(journal); !got.Known || got.Usage != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if readUsage("").Known {
		t.Error("a job without a log has figures")
	}
}
