package installtest

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// Linking is slow, so one installation is built. Each case works on a copy of it, and upgrades to its programs.
func TestInstallation(t *testing.T) {
	first := newInstaller(t)
	output := first.succeed("--prefix", "my tools/")
	original := first.path("my tools")

	t.Run("has the whole tree, static and readable by all", func(t *testing.T) { checkTree(t, original) })
	t.Run("has the guide, and says where", func(t *testing.T) {
		guide := filepath.Join(original, "share/doc/jobrace/docs/guide")
		assertHolds(t, output, guide+"/first-race.md")
		assertEqual(t, snapshot(t, filepath.Join(repository, "docs/guide")), snapshot(t, guide))
	})
	t.Run("says how to set PATH", func(t *testing.T) {
		assertHolds(t, output, original+"/bin is not on your PATH")
		checkPathAdvice(t, output, original)
	})
	for name, test := range map[string]func(*testing.T, *installer){
		"is upgraded by rename":                 testUpgrade,
		"recovers from an interrupted upgrade":  testInterruptedUpgrade,
		"keeps a file that the user replaced":   testReplacedFile,
		"is removed from the default prefix":    testUninstall,
		"is left as it is when the build fails": testFailedBuild,
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstaller(t)
			check(t, os.CopyFS(in.path(".local"), os.DirFS(original)))
			t.Setenv("PATH", standIns(t, map[string]string{"go": copyingGo(original)}))
			test(t, in)
		})
	}
}

// copyingGo is a script that answers go build -o with the program of that name from an installation.
func copyingGo(prefix string) string {
	return `until [ "$1" = -o ]; do shift || exit; done
case ${2##*/} in jobrace) folder=bin ;; *) folder=libexec/jobrace ;; esac
exec cp ` + shell.Quote(prefix) + `/"$folder/${2##*/}" "$2"`
}

func checkTree(t *testing.T, prefix string) {
	assertEqual(t, wholeTree(t), slices.DeleteFunc(files(t, prefix), isManual))
	tree := snapshot(t, prefix)
	assertEqual(t, "../"+shim, tree["bin/sbatch"])
	for path := range tree {
		info, err := os.Stat(filepath.Join(prefix, path))
		check(t, err)
		want := fs.FileMode(0o755)
		isText := path == manifest || strings.HasPrefix(path, "share/") && !info.IsDir()
		if isText {
			want = 0o644
		}
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
		}
		script, err := os.Stat(filepath.Join(prefix, shim+".bash"))
		check(t, err)
		if info.IsDir() || isText || os.SameFile(info, script) {
			continue
		}
		build, err := buildinfo.ReadFile(filepath.Join(prefix, path))
		check(t, err)
		for _, setting := range []debug.BuildSetting{
			{Key: "CGO_ENABLED", Value: "0"},
			{Key: "-trimpath", Value: "true"},
		} {
			if !slices.Contains(build.Settings, setting) {
				t.Errorf("%s was not built with %v", path, setting)
			}
		}
	}
}

// checkPathAdvice runs each suggested line in its shell.
func checkPathAdvice(t *testing.T, output, prefix string) {
	for program, command := range map[string]string{"bash": "export PATH=", "tcsh": "setenv PATH "} {
		t.Run(program, func(t *testing.T) {
			assertHolds(t, output, command)
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			_, value, _ := strings.Cut(output, command)
			value, _, _ = strings.Cut(value, "\n")
			path, err := exec.Command(program, "-f", "-c", command+value+"; printenv PATH").Output()
			check(t, err)
			assertEqual(t, prefix+"/bin:"+os.Getenv("PATH")+"\n", string(path))
		})
	}
}

// pretendOlder gives the installation other content under a path, as an older version would have.
func pretendOlder(t *testing.T, prefix, path string) {
	const content = "#!/bin/sh\necho older\n"
	writeFile(t, filepath.Join(prefix, path), content)
	listed, err := os.ReadFile(filepath.Join(prefix, manifest))
	check(t, err)
	lines := slices.DeleteFunc(strings.SplitAfter(string(listed), "\n"), func(line string) bool {
		return strings.HasSuffix(line, " "+path+"\n")
	})
	lines = append(lines, fmt.Sprintf("%x %s\n", sha256.Sum256([]byte(content)), path))
	writeFile(t, filepath.Join(prefix, manifest), strings.Join(lines, ""))
}

func testUpgrade(t *testing.T, in *installer) {
	prefix := in.path(".local")
	pretendOlder(t, prefix, shim)
	pretendOlder(t, prefix, "libexec/jobrace/jobrace-backend-retired")
	// A second link holds on to the file as a running program does.
	check(t, os.Link(filepath.Join(prefix, shim), in.path("running")))
	running := snapshot(t, in.dir)["running"]

	siteFirst := standIns(t, map[string]string{"sbatch": ""}) + ":" + prefix + "/bin"
	output := in.with("PATH=" + siteFirst).succeed("--prefix=" + prefix)

	checkTree(t, prefix)
	assertEqual(t, running, snapshot(t, in.dir)["running"])
	assertHolds(t, output, "/sbatch comes before "+prefix+"/bin/sbatch on your PATH")
}

func testInterruptedUpgrade(t *testing.T, in *installer) {
	prefix := in.path(".local")
	pretendOlder(t, prefix, shim)
	pretendOlder(t, prefix, "bin/jobrace")
	mv, err := exec.LookPath("mv")
	check(t, err)
	// By then the shim is new, while bin/jobrace is still old and has a draft beside it.
	failing := standIns(t, map[string]string{
		"mv": `case $3 in */bin/jobrace) exit 1 ;; esac; exec ` + shell.Quote(mv) + ` "$@"`,
	})
	if output, status := in.with("PATH="+failing).run("--prefix", prefix); status == 0 {
		t.Fatalf("the upgrade was not interrupted:\n%s", output)
	}

	output := in.with("PATH="+prefix+"/bin/:"+os.Getenv("PATH")).succeed("--prefix", prefix)

	checkTree(t, prefix)
	if strings.Contains(output, "your PATH") {
		t.Errorf("advice on a PATH that is right:\n%s", output)
	}
}

func testReplacedFile(t *testing.T, in *installer) {
	writeFile(t, in.path(".local/bin/sbatch"), "my wrapper")
	in.refuse("bin/sbatch was not installed by jobrace, or has changed", "--prefix", ".local")
	assertHolds(t, in.succeed("--uninstall", "--prefix", ".local"), "leaving "+in.path(".local/bin/sbatch"))
	assertEqual(t, []string{".local/bin/sbatch"}, files(t, in.dir))
}

func testUninstall(t *testing.T, in *installer) {
	others := []string{
		".config/jobrace/federation.yaml",
		".local/bin/other",
		".local/libexec/jobrace/jobrace-backend-third-party",
		".local/state/jobrace/race",
	}
	for _, path := range others {
		writeFile(t, in.path(path), "not the installer's")
	}
	in = in.with("HOME=" + in.dir)
	in.succeed("--uninstall")
	assertEqual(t, others, files(t, in.dir))
	assertHolds(t, in.succeed("--uninstall", "--prefix=~/.local"), "not installed in "+in.path(".local"))
}

func testFailedBuild(t *testing.T, in *installer) {
	in.with("PATH="+standIns(t, map[string]string{"go": "exit 1"})).refuse("nothing was changed", "--prefix", ".local")
}

func TestOthersFilesStopTheInstallation(t *testing.T) {
	for path, message := range map[string]string{
		"bin/sbatch":       "bin/sbatch was not installed by jobrace",
		"bin/jobrace/file": "bin/jobrace was not installed by jobrace",
		shim:               "jobrace-shim was not installed by jobrace",
		manifest:           "manifest is not jobrace's own",
		"libexec":          "libexec is not a folder",
	} {
		t.Run(path, func(t *testing.T) {
			in := newInstaller(t)
			writeFile(t, in.path(path), "someone else's")
			in.refuse(message, "--prefix", ".")
		})
	}
}

func TestDanglingLinkIsNotReplaced(t *testing.T) {
	in := newInstaller(t)
	check(t, os.Mkdir(in.path("bin"), 0o755))
	check(t, os.Symlink("not-mounted/sbatch", in.path("bin/sbatch")))
	in.refuse("bin/sbatch was not installed by jobrace", "--prefix", ".")
}

func TestBinThatLinksElsewhereIsRefused(t *testing.T) {
	in := newInstaller(t)
	check(t, os.MkdirAll(in.path("dotfiles/bin"), 0o755))
	check(t, os.Symlink("dotfiles/bin", in.path("bin")))
	in.refuse("bin is a link to another folder", "--prefix", ".")
}

func TestWithoutGo(t *testing.T) {
	tools := t.TempDir()
	for _, name := range []string{"bash", "dirname", "sed"} {
		path, err := exec.LookPath(name)
		check(t, err)
		check(t, os.Symlink(path, filepath.Join(tools, name)))
	}
	newInstaller(t).with("PATH="+tools).refuse("there is no go on PATH", "--prefix", "p")
}

func TestArguments(t *testing.T) {
	in := newInstaller(t)
	in = in.with("HOME=" + in.dir)
	assertHolds(t, in.succeed("--help"), "--uninstall")
	in.refuse("--prefix needs a folder", "--prefix")
	in.refuse("--prefix needs a folder", "--prefix", "")
	in.refuse("--prefix needs a folder", "--prefix=")
	in.refuse("--prefix needs a folder", "--prefix", "--uninstall")
	in.refuse("unknown argument '--prefx'", "--prefx", "p")
	in.refuse("cannot go on PATH", "--prefix", "a:b")
}
