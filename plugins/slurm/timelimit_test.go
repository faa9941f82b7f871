package main

import (
	"strings"
	"testing"

	"jobrace/shared/sbatch"
)

func TestTimeLimits(t *testing.T) {
	here := site{
		partitions:       []string{"short", "long"},
		defaultPartition: "short",
		byPartition:      map[string]settings{"short": {"maxtime": "1:30:00"}, "long": {"maxtime": "2-00:00:00"}},
	}
	for options, want := range map[string]string{
		"": "", "-t 90": "", "-t 89:60": "", "-t 0-1:30": "",
		"-t 0": "", "-t UNLIMITED": "", "-t 2-0 -p short,long": "",
		"-t 9-0 --time-min=60": "", "-t 9-0 --qos=long": "",
		"-t 90:01":          "short allows 1:30:00; if you may use long, `options: [--partition=long]`",
		"-t 0-2":            "short allows",
		"-t 49:0:0 -p long": "long allows 2-00:00:00; if less time will do, `options: [--time=LIMIT]`",
	} {
		err := checkTime(sbatch.ParseArgs(strings.Fields(options)).Components[0], here)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", options, err, want)
		}
	}
}
