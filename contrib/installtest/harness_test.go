package installtest

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	manifest   = "libexec/jobrace/manifest"
	shim       = "libexec/jobrace/jobrace-shim"
	repository = "../.."
)

// An installer runs install.sh from a folder outside the repository, under a strict umask.
type installer struct {
	t   *testing.T
	dir string
	env []string
}

func newInstaller(t *testing.T) *installer {
	t.Helper()
	// go test reuses a result until a file that the test looked at changes.
	for _, pattern := range []string{"install.sh", "go.mod", "docs/*", "plugins/*/*", "wrapper/cmd/*/*"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		check(t, err)
		for _, path := range paths {
			_, err := os.Stat(path)
			check(t, err)
		}
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return &installer{t: t, dir: dir}
}

// with returns an installer that has these variables too.
func (in *installer) with(env ...string) *installer {
	return &installer{in.t, in.dir, slices.Concat(in.env, env)}
}

func (in *installer) path(elements ...string) string {
	return filepath.Join(in.dir, filepath.Join(elements...))
}

// run returns both output streams and the exit status.
func (in *installer) run(args ...string) (string, int) {
	in.t.Helper()
	script, err := filepath.Abs(filepath.Join(repository, "install.sh"))
	check(in.t, err)
	cmd := exec.Command("sh", append([]string{"-c", `umask 077; exec "$@"`, "sh", script}, args...)...)
	cmd.Dir = in.dir
	cmd.Env = append(cmd.Environ(), in.env...)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(in.t, err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func (in *installer) succeed(args ...string) string {
	in.t.Helper()
	output, status := in.run(args...)
	if status != 0 {
		in.t.Fatalf("install.sh %q exited with %d:\n%s", args, status, output)
	}
	return output
}

// refuse expects a failure with the message, and no change in the installer's folder.
func (in *installer) refuse(message string, args ...string) {
	in.t.Helper()
	before := snapshot(in.t, in.dir)
	output, status := in.run(args...)
	if status == 0 {
		in.t.Errorf("install.sh %q succeeded", args)
	}
	assertHolds(in.t, output, message)
	assertEqual(in.t, before, snapshot(in.t, in.dir))
}

// standIns makes a folder of shell scripts, and returns a PATH that starts with it.
func standIns(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		writeFile(t, filepath.Join(dir, name), "#!/bin/sh\n"+script+"\n")
	}
	return dir + ":" + os.Getenv("PATH")
}

// writeFile makes a new executable file, in place of any that is there.
func writeFile(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.RemoveAll(path))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

// snapshot maps each path under root to a file's checksum, a link's target or "folder".
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := make(map[string]string)
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			tree[path] = "folder"
		case entry.Type() == fs.ModeSymlink:
			tree[path], err = os.Readlink(filepath.Join(root, path))
		default:
			var data []byte
			data, err = os.ReadFile(filepath.Join(root, path))
			tree[path] = fmt.Sprintf("%x", crc32.ChecksumIEEE(data))
		}
		return err
	}))
	return tree
}

// files lists what is under root, without the folders.
func files(t *testing.T, root string) []string {
	t.Helper()
	tree := snapshot(t, root)
	maps.DeleteFunc(tree, func(_, content string) bool { return content == "folder" })
	return slices.Sorted(maps.Keys(tree))
}

func isManual(path string) bool {
	return strings.HasPrefix(path, "share/man/man1/") || strings.HasPrefix(path, "share/doc/jobrace/")
}

// wholeTree lists the files of a complete installation, less the manuals.
func wholeTree(t *testing.T) []string {
	t.Helper()
	paths := []string{
		"bin/jobrace",
		"bin/sbatch",
		"bin/squeue",
		"bin/sacct",
		"bin/scancel",
		"bin/scontrol",
		shim,
		shim + ".bash",
		manifest,
	}
	paths = append(
		paths,
		"bin/condor_submit",
		"bin/condor_submit_dag",
		"bin/condor_rm",
		"bin/condor_hold",
		"bin/condor_release",
		"bin/srun",
		"bin/condor_ssh_to_job",
		"bin/condor_tail",
		"bin/sstat",
		"bin/seff",
		"bin/condor_q",
		"bin/condor_qedit",
	)
	plugins, err := os.ReadDir(filepath.Join(repository, "plugins"))
	check(t, err)
	for _, plugin := range plugins {
		if plugin.IsDir() && plugin.Name() != "internal" {
			paths = append(paths, "libexec/jobrace/jobrace-backend-"+plugin.Name())
		}
	}
	paths = append(
		paths,
		"share/bash-completion/completions/jobrace",
		"share/zsh/site-functions/_jobrace",
		"share/fish/vendor_completions.d/jobrace.fish",
	)
	slices.Sort(paths)
	return paths
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func assertHolds(t *testing.T, output, want string) {
	t.Helper()
	if !strings.Contains(output, want) {
		t.Errorf("%q is not in the output:\n%s", want, output)
	}
}
