package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(text), 0o644))
}

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func TestRootIsTheNearestFolderWithTheSurestMark(t *testing.T) {
	for _, c := range []struct{ files, dir, want string }{
		{"", "u/ada/p/a", "u/ada/p/a"},
		{"u/ada/p/.jobrace.yaml u/ada/p/a/.git u/ada/p/a/b/go.mod", "u/ada/p/a/b", "u/ada/p"},
		{"u/ada/p/.git u/ada/p/a/.git u/ada/p/a/b/go.mod", "u/ada/p/a/b", "u/ada/p/a"},
		{"u/ada/p/pixi.toml u/ada/p/a/Snakefile", "u/ada/p/a/b", "u/ada/p/a"},
		{"u/ada/.git u/.jobrace.yaml", "u/ada/p", "u/ada/p"},
		{"u/.git", "u/ada", "u/ada"},
		{"u/.git", "u/lab/p", "u/lab/p"},
		{"scratch/p/.git", "scratch/p/a", "scratch/p"},
	} {
		top := tempDir(t)
		must(t, os.MkdirAll(top+"/u/ada", 0o755))
		must(t, os.MkdirAll(top+"/"+c.dir, 0o755))
		must(t, os.Symlink("u/ada", top+"/link"))
		for name := range strings.FieldsSeq(c.files) {
			write(t, top+"/"+name, "")
		}
		for _, home := range []string{"/u/ada", "/link"} {
			if got := Root(top+"/"+c.dir, top+home); got != top+"/"+c.want {
				t.Errorf("with %q and ~ at %s, the root of %s is %s, want %s", c.files, home, c.dir, got, c.want)
			}
		}
	}
}

func TestRootStaysOutOfFoldersThatOthersControl(t *testing.T) {
	top := tempDir(t)
	for _, name := range []string{"sticky", "theirs"} {
		write(t, top+"/"+name+"/"+FileName, "")
		write(t, top+"/"+name+"/mine/job.sh", "")
	}
	must(t, os.Chmod(top+"/sticky", 0o777|fs.ModeSticky))
	dirs := []string{top + "/sticky/mine"}
	if os.Chown(top+"/theirs", os.Getuid()+1, -1) == nil {
		dirs = append(dirs, top+"/theirs/mine")
	}
	for _, dir := range dirs {
		if got := Root(dir, "/nowhere"); got != dir {
			t.Errorf("the root of %s is %s", dir, got)
		}
	}
}
