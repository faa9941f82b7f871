package needs

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// findWithin fails if a scan allocates more than a number of MiB in all, which bounds its work too.
func findWithin(t *testing.T, mib uint64, s Scan) Requirements {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	found := s.Find()
	runtime.ReadMemStats(&after)
	if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > mib {
		t.Errorf("it allocated %d MiB", used)
	}
	return found
}

func TestAScriptThatStandsForEndlessWorkIsReadInPart(t *testing.T) {
	m, repeat := newMachine(t), strings.Repeat
	for name, c := range map[string]struct {
		rest   string
		unread bool
	}{
		"recursion": {"f() { " + repeat("f; ", 1000) + "}; f", false},
		"doubling":  {"x=/a\n" + repeat("x=$x$x\n", 100) + "prog $x", false},
		"choices":   {repeat("a && x=${x}1 || x=${x}2\n", 100) + "prog $x $x", false},
		"eval":      {`x='eval "$x; $x"'; eval "$x"`, true},
		"chain":     {repeat("true && ", 3000) + "true", true},
		"nesting":   {repeat("( ", 200_000), true},
		"payload":   {"exit\n" + repeat("'\"(", 1_000_000), true},
		"length":    {repeat(": "+repeat("x", 1000)+"\n", 1000) + "module load unseen", true},
		"program":   {"python <<E\n" + repeat("[", 100_000) + "\nE", true},
	} {
		t.Run(name, func(t *testing.T) {
			found := findWithin(t, 200, m.scan("module load first\n"+c.rest))
			if steps := strings.TrimSuffix(m.steps(found), "; python"); steps != "module load first" {
				t.Errorf("the steps are %s", steps)
			}
			if slices.Contains(found.Unread, "") != c.unread {
				t.Errorf("%q is unread", found.Unread)
			}
		})
	}
}

func TestWhatIsHugeOrEndlessIsNamedAndNotRead(t *testing.T) {
	m := newMachine(t, "~/table.txt", strings.Repeat("1 2 3\n", 10_000),
		"~/list.txt", strings.Repeat("~/refs\n", 10_000),
		"~/code.py", strings.Repeat("x = 1\n", 10_000))
	m.write(t, "~/dense.txt", "~/refs\n"+strings.Repeat("/,", 2*maxListedPaths))
	err := errors.Join(os.Symlink("loop", m.path("~/loop")), syscall.Mkfifo(m.path("~/pipe.txt"), 0o600))
	for _, name := range []string{"~/table.txt", "~/list.txt", "~/code.py"} {
		err = errors.Join(err, os.Truncate(m.path(name), 10<<30))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"prog / ~ $SCRATCH /*/*/*/*/*/none.x/../..", "@/scratch ~", ""},
		{"prog ~/loop/x ~/loop/*", "~+loop(output) ~+loop/x(output)", ""},
		{"prog ~/pipe.txt ~/pipe.txt/*.x; . ~/pipe.txt", "~+pipe.txt(output) ~/pipe.txt(sourced file)", ""},
		{"prog ~/table.txt", "~/table.txt", ""},
		{"prog ~/list.txt", "~/list.txt ~/refs", "~/list.txt"},
		{"prog ~/dense.txt", "~/dense.txt ~/refs", "~/dense.txt"},
		{"python ~/code.py", "~/code.py", "~/code.py"},
	} {
		found := findWithin(t, 256, m.scan(c[0]))
		if paths, unread := m.paths(found), m.short(strings.Join(found.Unread, " ")); paths != c[1] || unread != c[2] {
			t.Errorf("%s touches %s, and leaves %q unread", c[0], paths, unread)
		}
	}
}

// longList returns 100,000 lines, of which the first names a file that exists.
func longList(t testing.TB, m machine, format string) string {
	var list strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&list, format+"\n", i)
	}
	name, _, _ := strings.Cut(fmt.Sprintf(format, 0), " ")
	m.write(t, strings.Replace(name, "$SCRATCH", "@/scratch", 1), "")
	return list.String()
}

func TestManyPathsAreFoldedToTheirFolders(t *testing.T) {
	for format, want := range map[string]string{
		"@/data/img/%06d.png":        "@/data/img",
		"@/data/img/%06d/scan.nii 7": "@/data/img",
		"$SCRATCH/img/%06d.png":      "@/scratch/img",
		"../img/%06d.png":            "~/img",
	} {
		m := newMachine(t)
		m.write(t, "files.txt", longList(t, m, format)+"~/refs/genome\n")
		found := findWithin(t, 200, m.scan("prog files.txt"))
		if got := m.paths(found); got != want+" ~/refs/genome" || found.Unread != nil {
			t.Errorf("%s gives %s, and leaves %q unread", format, got, found.Unread)
		}
	}
	m := newMachine(t)
	for i := range maxMatches + 1 {
		m.write(t, fmt.Sprintf("@/data/img/%d.png", i), "")
	}
	m.check(t, m.paths, [][2]string{{"prog @/data/img/*.png", "@/data/img"}})
}

func BenchmarkFind(b *testing.B) {
	m := newMachine(b, "c.yaml", strings.Repeat("rate: 0.1\nname: run\n", 50)+"data: ~/refs\n")
	m.write(b, "files.txt", longList(b, m, "@/data/img/%06d.png"))
	for i := range 100 {
		module := fmt.Sprintf("import os, m%d\n", i+1)
		for line := range 300 {
			module += fmt.Sprintf("    loss_%d = net.step(batch['image'], rate=0.1 * k, mode='sum')  # one\n", line)
		}
		m.write(b, fmt.Sprintf("m%d.py", i), module)
	}
	const start = "module load gcc/12\n. .venv/bin/activate\nOUT=$SCRATCH/runs/$SLURM_JOB_ID\nmkdir -p $OUT\n"
	for _, c := range [][2]string{
		{"10 modules", "srun python m90.py --config c.yaml --out $OUT"},
		{"100 modules", "srun python m0.py --config c.yaml --out $OUT"},
		{"100,000 paths", "prog files.txt"},
	} {
		s := m.scan(start + c[1])
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				s.Find()
			}
		})
	}
}
