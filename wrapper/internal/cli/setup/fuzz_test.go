package setup

import (
	"fmt"
	"slices"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
)

func FuzzHosts(f *testing.F) {
	f.Add(`Host = "a b" c # d`)
	f.Add("ada@login1.beta.org:22")
	f.Fuzz(func(t *testing.T, line string) {
		if _, values := splitSetting(line); slices.Contains(values, "") {
			t.Errorf("%q has the words %q", line, values)
		}
		text := fmt.Appendf(nil, "clusters:\n  ? %q\n  : {scheduler: slurm}", NameOf(line))
		if _, err := federation.Parse("f", text); err != nil {
			t.Error(err)
		}
	})
}

func FuzzDraft(f *testing.F) {
	f.Add("nvidia_a100-80gb", "a100\n# x: [")
	f.Fuzz(func(t *testing.T, ours, theirs string) {
		finding := func(name, ssh, said string) Finding {
			partition := backend.Partition{Name: said, HasGPUs: true, GPUTypes: []string{said}}
			survey := backend.Survey{Version: said, Partitions: []backend.Partition{partition}}
			return Finding{Cluster: federation.Cluster{Name: name, Scheduler: "slurm", SSH: ssh}, Survey: survey}
		}
		text := Draft([]Finding{finding("a", "", ours), finding("b", "b", theirs)}, "")
		// init refuses a draft that does not parse. One that does must hold nothing that a cluster slipped in.
		fed, err := federation.Parse("f", []byte(text))
		if err == nil && (!slices.Equal(fed.Names(), []string{"a", "b"}) || fed.Clusters[1].SSH != "b") {
			t.Errorf("the clusters have changed:\n%s", text)
		}
	})
}
