package condor

import (
	"strings"
	"testing"

	"jobrace/shared/condor"
	"jobrace/shared/federation"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/submit"
)

func FuzzBlame(f *testing.F) {
	f.Add("ERROR: " + condor.UnknownCluster + " a, b\n")
	f.Add(condor.NeedsHome)
	f.Fuzz(func(t *testing.T, complaint string) {
		fed := &federation.Federation{Clusters: []federation.Cluster{{Name: "a"}}}
		f := Frontend{Call: submit.Call{Home: machine.Home{Federation: fed}}}
		isOurs := strings.Contains(complaint, condor.UnknownCluster) || strings.Contains(complaint, condor.NeedsHome)
		if err := f.blame(complaint); (err != nil) != isOurs {
			t.Errorf("%q is blamed on %v", complaint, err)
		}
	})
}
