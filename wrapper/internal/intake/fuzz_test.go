package intake

import (
	"strings"
	"testing"

	"jobrace/shared/condor"
	"jobrace/shared/federation"
)

func FuzzSettings(f *testing.F) {
	f.Add("ClusterName = \"Alpha\" # x\n")
	f.Fuzz(func(t *testing.T, conf string) {
		if got := settingIn(conf+"\nclustername=Last # note", "ClusterName"); got != "last" {
			t.Errorf("after %q, the name is %q", conf, got)
		}
	})
}

func FuzzBlame(f *testing.F) {
	f.Add("ERROR: " + condor.UnknownCluster + " a, b\n")
	f.Add(condor.NeedsHome)
	f.Fuzz(func(t *testing.T, complaint string) {
		call := CondorCall{Route: Route{Federation: &federation.Federation{Clusters: []federation.Cluster{{Name: "a"}}}}}
		isOurs := strings.Contains(complaint, condor.UnknownCluster) || strings.Contains(complaint, condor.NeedsHome)
		if err := call.Blame(complaint); (err != nil) != isOurs {
			t.Errorf("%q is blamed on %v", complaint, err)
		}
	})
}
