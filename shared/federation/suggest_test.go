package federation

import "testing"

func TestSuggest(t *testing.T) {
	known := []string{"slurm", "htcondor", "host", "gate_timeout", "gpu1", "gpu2", "b"}
	for word, want := range map[string]string{
		"slurm":   "slurm",
		"SLURM":   "slurm",
		"slrum":   "slurm",
		"slum":    "slurm",
		"hosts":   "host",
		"condor":  "htcondor",
		"timeout": "gate_timeout",
		"gpu":     "gpu1",
		"gpu2":    "gpu2",
		"B":       "b",
		"a":       "",
		"pbs":     "",
		"":        "",
	} {
		if got := Suggest(word, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}
