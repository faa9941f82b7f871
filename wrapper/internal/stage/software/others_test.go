package software

import (
	"os"
	"slices"
	"testing"

	"jobrace/shared/remote"
)

func TestAnothersScriptNeedsWhatItSpellsOut(t *testing.T) {
	r := newTrial(t, `umask 022; mkdir wrapper real closed; touch real/program table; install -m 640 table closed
printf '#!/bin/sh\n# /etc/passwd\n%s/real/program %s/table >/dev/null\n' $HOME $HOME >wrapper/run
chmod +x wrapper/run`)
	tops := map[string]string{
		r.home + "/wrapper/run": r.home + "/wrapper", r.home + "/real/program": r.home + "/real",
		r.home + "/closed/table": r.home + "/closed",
	}
	finder := &Finder{IsUsers: func(string) bool { return false }}
	finder.Others = func(name string) string { return tops[name] }
	if finder.AddNeeded(r.home+"/closed/table") != nil {
		t.Error("a folder is taken that only some may read")
	}
	b := finder.AddNeeded(r.home + "/wrapper/run")
	if err := r.settle(finder, b); err != nil {
		t.Fatal(err)
	}
	if len(b.Needs) != 1 || !slices.Equal(b.Outside, []string{"/bin/sh", r.home + "/table"}) {
		t.Fatal(b.Needs, b.Outside)
	}
	r.do(b.There, "grep "+b.Needs[0].There+"/program run")
}

func TestAllOfANamedCacheIsSearchedForSecrets(t *testing.T) {
	r := newTrial(t, `mkdir -p .cache/tool/{a,b}; cd .cache/tool; echo 1 >a/table
echo 'export WANDB_API_KEY=made-up-8f3a2c91d7' >b/login.sh`)
	finder := &Finder{UserHome: r.home, IsUsers: func(string) bool { return true }}
	finder.AddCache(r.home + "/.cache/tool")
	b := finder.Bundles()[0]
	if err := r.set.Read(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	if got := b.Credentials(); !slices.Equal(got, []string{b.Home + "/b/login.sh"}) {
		t.Error(got)
	}
}

func TestTheRoomIsTheLeastOfDiskAndQuota(t *testing.T) {
	// Like the real one, this quota knows a filesystem only by where it is mounted.
	r := newTrial(t, environment+`cd; mkdir fakes; cd fakes
printf '#!/bin/sh\necho Filesystem; echo nfs:/x 9 9 5000 1%% /my home' >df
printf '#!/bin/bash\n[[ ${!#} == "/my home" ]] && cat ~/report' >quota; chmod +x *`)
	r.pool.Close()
	r.pool = remote.NewLocalPool(append(os.Environ(), "HOME="+r.home, "PATH="+r.home+"/fakes:"+os.Getenv("PATH")))
	finder := &Finder{UserHome: r.home, IsUsers: func(string) bool { return true }}
	b := finder.Add(r.home + "/env")
	if err := r.set.Prepare(t.Context(), finder, b, r.store, "", nil); err != nil {
		t.Fatal(err)
	}
	const head = "Disk quotas for user ada (uid 2000): \n" +
		"     Filesystem  blocks   quota   limit   grace   files   quota   limit   grace\n"
	for report, kilobytes := range map[string]int64{
		head + "      /dev/sdb1     100    1000    2000              12       0       0        \n": 900,
		head + "10.0.0.7:/export/a/long/name 100 0 2000              12       0       0        \n": 1900,
		head + "      /dev/sdb1    1500*   1000    2000   6days      12       0       0        \n": 0,
		head + "      /dev/sdb1     100       0       0              12      20      30        \n": 5000,
		head + "      /dev/sdb1     100 9000000000 9000000000        12       0       0        \n": 5000,
		"Disk quotas for user ada (uid 2000): none\n":                                              5000,
	} {
		if err := os.WriteFile(r.home+"/report", []byte(report), 0o600); err != nil {
			t.Fatal(err)
		}
		if load, err := r.set.Weigh(t.Context(), Peer{Runner: r}, b, true); err != nil || load.Free != kilobytes<<10 {
			t.Errorf("%s gives %d (%v), want %d", report, load.Free>>10, err, kilobytes)
		}
	}
}
