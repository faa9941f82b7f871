package machine

import "testing"

func FuzzSettings(f *testing.F) {
	f.Add("ClusterName = \"Alpha\" # x\n")
	f.Fuzz(func(t *testing.T, conf string) {
		if got := settingIn(conf+"\nclustername=Last # note", "ClusterName"); got != "last" {
			t.Errorf("after %q, the name is %q", conf, got)
		}
	})
}
