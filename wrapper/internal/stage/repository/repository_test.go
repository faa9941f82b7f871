package repository

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var (
	logs     = []string{"log -1", "log -1 --format=%H%d%P"}
	diffs    = []string{"diff", "diff HEAD", "diff --cached"}
	statuses = []string{"status", "status -sb", "status --porcelain"}
	dirt     = slices.Concat(diffs, statuses, []string{"describe --tags --always --dirty"})
)

const (
	edits  = "echo x >>src/a.py; git add src; echo y >>src/a.py; echo new >new.txt\n"
	origin = "mkdir ../o; (cd ../o;" + started + ")\n"
)

func TestGitAnswersAsAtHome(t *testing.T) {
	for name, c := range map[string]struct {
		script         string
		kept, hindered []string
	}{
		"clean": {script: started},
		"edited": {script: started + edits + "rm 'c d'; chmod +x b.txt; echo n >n; git add -N n\n" +
			"rm link; echo >link"},
		"moved": {script: started + "git mv b.txt e.txt; echo 31 >>e.txt; git add e.txt; git rm -q --cached 'c d'"},
		"edited with its time and size kept": {
			script: started + "touch -d 2020-01-01 'c d'; git status; sleep 1\n" +
				"echo e >'c d'; touch -d 2020-01-01 'c d'",
		},
		"empty":    {script: "git init -q"},
		"unborn":   {script: "git init -q; echo a >a; echo b >b; git add a"},
		"detached": {script: started + "git checkout -q v1;" + edits, hindered: []string{"status"}},
		"packed":   {script: started + "git tag light; git tag -am nested v2 v1; git branch other v1; git gc -q"},
		"sha256":   {script: "INIT=--object-format=sha256;" + started + edits},
		"ahead and behind": {script: origin + "git clone -q ~/o .\n" +
			"git -C ../o commit -q --allow-empty -m theirs; git fetch -q; git commit -q --allow-empty -m mine"},
		"shallow":          {script: origin + "git clone -q --depth 1 file://$HOME/o .;" + edits},
		"borrowed objects": {script: origin + "git clone -q --shared ~/o .;" + edits},
		"linked":           {script: origin + "git -C ../o worktree add -q -b side ../p v1;" + edits},
		"conflict": {
			script: started + "git checkout -qb side v1; echo z >>src/a.py; git commit -qam z\n" +
				"git merge main || true",
			hindered: []string{"status"},
		},
		"sparse": {
			script:   started + "mkdir far; echo f >far/f; git add .; git commit -qm f; git sparse-checkout set src",
			hindered: []string{"status"},
		},
		"split": {script: started + "git update-index --split-index --untracked-cache --index-version 4;" + edits},
		"settings": {script: started + `mkdir -p ~/.config/git; printf '*.log\r\nk*' >~/.config/git/ignore
			echo '!keep' >>.git/info/exclude; touch x.log keep kin; echo '*.py -diff' >~/.config/git/attributes
			git config --global core.abbrev 12; git config core.filemode false; chmod +x b.txt
			git config --global url.https://example.org/.insteadOf git@example.org:
			git config --global log.date 'format:"%Y" \'; git config --global diff.context 1;` + edits},
		"autocrlf": {script: started + "git config core.autocrlf true; rm b.txt; git checkout -q .\n" +
			"printf 'x\r\n' >>b.txt"},
		"submodules": {script: origin + started +
			`for s in a b c; do git submodule -q add $HOME/o $s; done; git commit -qm s
			git submodule -q deinit -f c; echo x >>a/b.txt
			git -C b commit -q --allow-empty -m on; git clone -q ../o clone`},
		"a file that stays home":    {script: started + edits, kept: []string{"b.txt"}},
		"an edit that stays home":   {script: started + "echo x >>b.txt", kept: []string{"b.txt"}, hindered: dirt},
		"untracked, and stays home": {script: started + "mkdir d; touch d/x", kept: []string{"d"}, hindered: statuses},
		"a secret that was removed": {
			script:   started + "echo key=$TOKEN >>b.txt; git commit -qam oops; seq 3 >b.txt",
			hindered: diffs,
		},
		"notes":               {script: started + "git notes add -m note", hindered: logs},
		"filtered":            {script: started + filtered},
		"filtered and edited": {script: started + filtered + "echo more >>big.bin", hindered: dirt},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTwin(t, c.script)
			w.kept = c.kept
			w.compare(c.hindered...)
		})
	}
}

const filtered = `git config filter.big.clean cksum; echo '*.bin filter=big' >.gitattributes
seq 99 >big.bin; touch -d 2020-01-01 big.bin; git add .; git commit -qm big
`

func TestTheCopyMayHaveOtherTimesAndTheJobMayEdit(t *testing.T) {
	w := newTwin(t, started+edits)
	there, gaps := w.copy()
	w.must(gaps)
	for _, dir := range []string{w.root, there} {
		w.sh("cd " + dir + "; touch -d 2001-01-01 'c d'; echo job >>b.txt")
	}
	for _, question := range dirt {
		if got, want := ask(there, question), ask(w.root, question); got != want {
			t.Errorf("git %s says\n%s\nand at home\n%s", question, got, want)
		}
	}
}

func TestALargeUnchangedFileNeedsNoBlob(t *testing.T) {
	w := newTwin(t, started+"head -c 9M /dev/urandom >big; git add big; git commit -qm big;"+edits)
	w.compare()
	if size := sizeOf(w, w.to); size > 20<<10 {
		t.Errorf("the folder has %d bytes", size)
	}
}

func TestNothingPrivateIsCarriedAndNoProgramRuns(t *testing.T) {
	w := newTwin(t, started+`git commit -q --allow-empty -m "log in with $TOKEN"; git commit -q --allow-empty -m next
		echo PRIVATE old >old; echo PRIVATE kept >kept; echo PRIVATE local >local; echo key=$TOKEN >conf; git add .
		git commit -qm more; git rm -q old; git commit -qm less; git tag v2; git tag -am "$TOKEN" v0 v1
		git tag blob $(echo PRIVATE tagged | git hash-object -w --stdin); git tag -am b annotated blob
		echo PRIVATE stash >>b.txt; git stash -q; echo key= >conf
		git update-index --assume-unchanged local; echo public >local
		git remote set-url origin https://PRIVATE:$TOKEN@example.org/p.git; git remote add o2 "https://h/p?t=PRIVATE"
		git config branch.main.remote https://PRIVATE@example.org/p
		git config http.extraHeader 'Authorization: PRIVATE'
		printf '[credential]\nhelper=PRIVATE\n' >../included; git config include.path $HOME/included
		printf '#!/bin/sh\ntouch ~/ran # PRIVATE\n' >../program; chmod +x ../program
		for hook in post-index-change reference-transaction; do cp ../program .git/hooks/$hook; done
		echo '* filter=f diff=f' >.git/info/attributes; echo b >>b.txt
		for key in core.fsmonitor filter.f.clean diff.f.textconv core.pager; do git config $key $HOME/program; done`)
	w.kept = []string{"kept"}
	there, _ := w.copy()
	if exists(w.top + "/ran") {
		t.Error("a program ran")
	}
	for _, private := range []string{"PRIVATE", token, w.top} {
		if strings.Contains(w.everythingIn(), private) {
			t.Errorf("the folder holds %s", private)
		}
	}
	if got := ask(there, "remote get-url origin"); got != "https://example.org/p.git\n<nil>" {
		t.Errorf("origin is %s", got)
	}
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	w := newTwin(t, origin+`git -C ../o config uploadpack.allowFilter true
		git clone -q --filter=blob:none file://$HOME/o .; git reset -q --soft v1`)
	_, gaps := w.copy()
	err := Hinders(gaps, "git diff HEAD")
	if err == nil || !strings.Contains(err.Error(), "lacks the committed version") {
		t.Errorf("got %v", err)
	}
}

func TestWhatCannotBeAbridgedHindersOnlyAJobThatUsesGit(t *testing.T) {
	for script, want := range map[string]string{
		"git replace HEAD v1^{}":                     "replaced objects",
		`git commit -q --allow-empty -m "t $TOKEN"`:  "looks like a secret",
		"git config core.worktree $HOME":             "its work tree is",
		"git sparse-checkout set --sparse-index src": "--no-sparse-index",
		"echo junk >.git/index":                      "index",
	} {
		err := newTwin(t, started+script).abridge()
		if got := Hinders(err, "git rev-parse HEAD"); got == nil || !strings.Contains(got.Error(), want) {
			t.Errorf("after %s: %v", script, got)
		}
		if got := Hinders(err, "module load git; git clone https://example.org/x"); got != nil {
			t.Errorf("after %s, a job that asks nothing: %v", script, got)
		}
	}
}

func TestUpdatesFollowHomeAndTouchNothingElse(t *testing.T) {
	w := newTwin(t, started+edits+"touch -d 2020-01-01 b.txt")
	w.must(w.abridge())
	before := stamps(w, w.top+"/state", "")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if err := w.abridge(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if after := stamps(w, w.top+"/state", ""); after != before {
		t.Errorf("the folder has changed from\n%s\nto\n%s", before, after)
	}
	for _, step := range []string{
		"git commit -qam three; git tag v2", "git checkout -qb b v1", "rm ../state/git/objects/pack/*",
	} {
		w.sh(step)
		w.compare()
	}
	const content = "blob 73\n5\n6"
	had := strings.Contains(w.everythingIn(), content)
	w.kept = []string{"b.txt"}
	w.compare()
	if !had || strings.Contains(w.everythingIn(), content) {
		t.Error("the folder still holds a file that no longer travels")
	}
}

// long returns a repository in which each commit rewrites one of 200 files, with a tag on the given one.
func long(t testing.TB, commits, tagged int) *twin {
	w := newTwin(t, "git init -q")
	var stream strings.Builder
	for i := 1; i <= commits; i++ {
		content := strings.Repeat(strconv.Itoa(i*i*7919)+"\n", 100)
		fmt.Fprintf(&stream, "commit refs/heads/main\nmark :%d\ncommitter A <a@example.org> %d +0000\ndata 5\nwork\n\n"+
			"M 644 inline d%d/f%d\ndata %d\n%s\n", i, 1e9+i, i%10, i%200, len(content), content)
	}
	fmt.Fprintf(&stream, "tag v1\nfrom :%d\ntagger A <a@example.org> 1000000000 +0000\ndata 0\n", tagged)
	_, err := gitAt(w.root).feed(t.Context(), stream.String(), "fast-import", "--quiet")
	w.must(err)
	w.sh("git reset -q --hard")
	return w
}

func sizeOf(w *twin, folder string) int {
	size, err := strconv.Atoi(strings.TrimSpace(w.sh("find " + folder + " -type f | xargs cat | wc -c")))
	w.must(err)
	return size
}

func TestALongHistoryGoesOnlyAsFarBackAsDescribeNeeds(t *testing.T) {
	for tagged, want := range map[int]string{4490: "1001", 3000: "4001"} {
		w := long(t, 4500, tagged)
		if got := ask(w.compare(), "rev-list --count HEAD"); got != want+"\n<nil>" {
			t.Errorf("with a tag on commit %d, the copy has %s commits, want %s", tagged, got, want)
		}
	}
}

func TestRoot(t *testing.T) {
	w := newTwin(t, started+"git worktree add -q src/w; mkdir -p src/w/x src/not/.git; ln -s p/src ../link")
	for dir, want := range map[string]string{
		"p": "p", "p/src/new": "p", "p/src/w/x": "p/src/w", "p/src/not": "p", "link": "p",
	} {
		if got, found := Root(w.top + "/" + dir); !found || got != w.top+"/"+want {
			t.Errorf("the root of %s is %s, want %s", dir, got, want)
		}
	}
	if got, found := Root("/proc/self"); found {
		t.Errorf("found %s", got)
	}
}

// BenchmarkAbridge compares a history of 50,000 commits with its abridged folder, and Abridge with git status.
func BenchmarkAbridge(b *testing.B) {
	w := long(b, 50000, 49900)
	b.Run("git status", func(b *testing.B) {
		for b.Loop() {
			ask(w.root, "status")
		}
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			w.must(os.RemoveAll(w.to))
			w.must(w.abridge())
		}
		b.ReportMetric(float64(sizeOf(w, w.to))/1024, "KiB")
		b.ReportMetric(float64(sizeOf(w, ".git"))/1024, "KiB-at-home")
	})
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			w.must(w.abridge())
		}
	})
}
