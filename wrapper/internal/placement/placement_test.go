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
		Script: []byte("#!/home/ada/py\nmodule load gcc python/3 && echo python/3\n"), Args: []string{"/odd/x"}, Env: []string{"D=/home/ada/d"},
		Dir: "/home/ada/p", Stdin: "/home/ada/in", Stdout: "/home/ada/p/%j.out", Stderr: "/var/log/%j",
	}
	cluster := federation.Cluster{Modules: map[string]string{"python/3": "Python/3.11"}, Env: map[string]string{"D": "/home/ada"}}
	got, err := place.Translate(j, cluster, "/s/a")
	all := strings.Join([]string{string(got.Script), got.Args[0], got.Env[0], got.Env[1], got.Dir, string(got.Stdin), string(got.Stdout), string(got.Stderr)}, "|")
	want := "#!/u/ada/py\nmodule load gcc Python/3.11 && echo python/3\n|/a b/x|D=/u/ada/d|D=/home/ada|/u/ada/p|/u/ada/in|/u/ada/p/%j.out|/s/a/stderr"
	if err != nil || all != want {
		t.Errorf("got %q, %v", all, err)
	}
	j.Script = []byte("#!/bin/sh\nrm -r /odd/x")
	if _, err := place.Translate(j, cluster, "/s/a"); err == nil {
		t.Error("a path with a space was written into a script")
	}
}

func TestOnlyTheUsersOwnVariablesTravel(t *testing.T) {
	travel := "LR=0.1 DATA_PATH=/d DATA_ROOT=/d TOKENIZERS_PARALLELISM=no KEYWORD=x CHANGED=2 HF_TOKEN=named"
	stay := " SITE=1 PATH=/b LD_PRELOAD=x CONDA_PREFIX=/c LOADEDMODULES=m SLURM_CONF=c SSH_AUTH_SOCK=s BASH_FUNC_f%%=x" +
		" MY_API_TOKEN=t WANDB_API_KEY=k AWS_SECRET_ACCESS_KEY=k PGPASSWORD=p DB=postgres://u:p@h/d https_proxy=p" +
		" GH_TOKEN=0123456789 HEADER=Bearer:0123456789"
	got, withheld := OwnVariables(strings.Fields(travel+stay), []string{"SITE=1", "CHANGED=1"}, []string{"HF_TOKEN"})
	if strings.Join(got, " ") != travel {
		t.Errorf("got %q", got)
	}
	if want := "MY_API_TOKEN WANDB_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD DB GH_TOKEN HEADER"; strings.Join(withheld, " ") != want {
		t.Errorf("withheld %q", withheld)
	}
}
