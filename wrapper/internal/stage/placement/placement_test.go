package placement

import (
	"strings"
	"testing"

	"jobrace/shared/federation"
	"jobrace/shared/job"
)

var place = Placement{
	Prefixes: []Prefix{{"/home/ada", "/u/ada"}, {"/home/ada/big", "/scratch/big"}, {"/odd", "/a b"}},
	Folders:  []Folder{{Prefix: Prefix{"/home/ada/p", "/u/ada/p"}, Fetch: true}},
}

func TestOnlyWholePathsAreRewritten(t *testing.T) {
	for text, want := range map[string]string{
		`cd /home/ada; ls "/home/ada/big/x" /home/ada/bigger`:    `cd /u/ada; ls "/scratch/big/x" /u/ada/bigger`,
		"P=/home/ada:/home/ada/l -I/home/ada ${X:-/home/ada/x}":  "P=/u/ada:/u/ada/l -I/u/ada ${X:-/u/ada/x}",
		"/home/adam /mnt/home/ada $R/home/ada ${R}/home/ada":     "",
		"scp a db:/home/ada u@db:/home/ada/x":                    "",
		"./home/ada ~/home/ada /home/ada.old /home/ada-2/x a-b/": "",
	} {
		if want == "" {
			want = text
		}
		if got, _ := place.Rewrite(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTranslate(t *testing.T) {
	j := job.Job{
		Script: []byte("#!/home/ada/py\nmodule load gcc python/3 && echo python/3\n"),
		Args:   []string{"/odd/x"}, Env: []string{"D=/home/ada/d"},
		Dir: "/home/ada/p", Stdin: "/home/ada/in", Stdout: "/home/ada/p/%j.out", Stderr: "/var/log/%j",
	}
	cluster := federation.Cluster{
		Modules: map[string]string{"python/3": "Python/3.11"},
		Env:     map[string]string{"D": "/home/ada"},
	}
	got, err := place.Translate(j, cluster, "/s/a")
	all := strings.Join([]string{
		string(got.Script), got.Args[0], got.Env[0], got.Env[1],
		got.Dir, string(got.Stdin), string(got.Stdout), string(got.Stderr),
	}, "|")
	want := "#!/u/ada/py\nmodule load gcc Python/3.11 && echo python/3\n" +
		"|/a b/x|D=/u/ada/d|D=/home/ada|/u/ada/p|/u/ada/in|/u/ada/p/%j.out|/s/a/stderr"
	if err != nil || all != want {
		t.Errorf("got %q, %v", all, err)
	}
	j.Script = []byte("#!/bin/sh\nrm -r /odd/x")
	if _, err := place.Translate(j, cluster, "/s/a"); err == nil {
		t.Error("a path with a space was written into a script")
	}
}
