package placement

import "testing"

func TestAJobsPathsLeadHomeByAnyName(t *testing.T) {
	const top = "/u/ada/.jobrace/trees/p-0123abcd"
	back := Placement{
		Prefixes: []Prefix{{"/home/ada", top + "/home/ada"}, {"/data", "/mnt/data"}},
		Software: []Carried{{Prefix: Prefix{"/home/ada/env", "/u/ada/.jobrace/software/1"}}},
		Tree:     &Tree{Top: top, Entrances: []Link{{At: "/u/ada/p", To: top + "/home/ada/p"}}},
	}.Homeward()
	for there, want := range map[string]string{
		"--out=" + top + "/home/ada/p/x,/mnt/data/y": "--out=/home/ada/p/x,/data/y",
		"/gpfs" + top + "/home/ada/p":                "/home/ada/p",
		top + "/scratch/ada":                         "/scratch/ada",
		"/u/ada/p/x:/u/ada/.jobrace/software/1/bin":  "/home/ada/p/x:/home/ada/env/bin",
		"/usr/bin /mnt/database":                     "/usr/bin /mnt/database",
	} {
		if got := back(there); got != want {
			t.Errorf("%s is %s at home, want %s", there, got, want)
		}
	}
}
