package federation

import (
	"slices"
	"testing"
)

func TestOptionsMayBeTypedAsOnACommandLine(t *testing.T) {
	for typed, want := range map[string][]string{
		`[-A lab]`:                          {"-A", "lab"},
		`[-A, lab]`:                         {"-A", "lab"},
		`["-A  lab "]`:                      {"-A", "lab"},
		`[--account lab, --nice -5]`:        {"--account=lab", "--nice=-5"},
		`[--account = lab]`:                 {"--account=lab"},
		`-A lab --qos=high --requeue -p a`:  {"-A", "lab", "--qos=high", "--requeue", "-p", "a"},
		`--comment "run -v" -A lab`:         {"--comment=run -v", "-A", "lab"},
		`[--comment=two words]`:             {"--comment=two words"},
		`["--comment=run --fast"]`:          {"--comment=run --fast"},
		`[--comment, two words, -Jmy name]`: {"--comment", "two words", "-Jmy name"},
	} {
		got, err := Parse("",
			[]byte("clusters:\n  a:\n    scheduler: slurm\n    options: "+typed+"\n    variants:\n      - "+typed))
		if err != nil {
			t.Errorf("%s: %v", typed, err)
		} else if c := got.Clusters[0]; !slices.Equal(c.Options, want) || !slices.Equal(c.Variants[0], want) {
			t.Errorf("%s gives %q and %q, want %q", typed, c.Options, c.Variants[0], want)
		}
	}
}

func TestTheBuiltInSchedulersMayBeWrittenInAnyCase(t *testing.T) {
	for typed, want := range map[string]string{
		"Slurm":    "slurm",
		"SLURM":    "slurm",
		"HTCondor": "htcondor",
		"Host":     "host",
		"PBS":      "PBS",
	} {
		got, err := Parse("", []byte("clusters: {a: {scheduler: "+typed+"}}"))
		if err != nil || got.Clusters[0].Scheduler != want {
			t.Errorf("%s gives %+v, %v", typed, got, err)
		}
	}
}
