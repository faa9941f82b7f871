package federation

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestLocate(t *testing.T) {
	const (
		inHome = "home/.config/jobrace/federation.yaml"
		inXDG  = "xdg/jobrace/federation.yaml"
		inEtc  = "etc/federation.yaml"
	)
	for _, test := range []struct {
		name, config, xdg string
		files             []string
		want              string
		found             bool
	}{
		{name: "no file", want: inHome},
		{name: "the machine's", files: []string{inEtc}, want: inEtc, found: true},
		{name: "the user's first", files: []string{inEtc, inHome}, want: inHome, found: true},
		{name: "XDG", xdg: "ROOT/xdg", files: []string{inHome, inXDG}, want: inXDG, found: true},
		{name: "XDG hides ~/.config", xdg: "ROOT/xdg", files: []string{inHome}, want: inXDG},
		{name: "relative XDG", xdg: "xdg", files: []string{inHome, inXDG}, want: inHome, found: true},
		{name: "named but missing", config: "mine.yaml", files: []string{inHome}, want: "mine.yaml", found: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			t.Chdir(root)
			t.Setenv("HOME", filepath.Join(root, "home"))
			t.Setenv("XDG_CONFIG_HOME", strings.Replace(test.xdg, "ROOT", root, 1))
			t.Setenv("JOBRACE_CONFIG", test.config)
			for _, file := range test.files {
				writeFile(t, file, "")
			}
			path, found := locate(filepath.Join(root, inEtc))
			assertEqual(t, filepath.Join(root, test.want), path)
			assertEqual(t, test.found, found)
		})
	}
}

func TestLoad(t *testing.T) {
	federation, err := Load(everyKeyFile)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, everyKeyFile, federation.Path)
	assertEqual(t, []string{"alpha", "beta", "pool", "gpubox"}, federation.Names())
}

func TestLoadErrorsNameTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "folder/broken", "\nhome:\n")
	writeFile(t, "huge", strings.Repeat("#", maxFileSize+1))
	for path, want := range map[string]string{
		"missing":       "missing: no such file or directory",
		"folder":        "folder: is a directory",
		"folder/broken": "folder/broken:2: home needs a value",
		"huge":          "huge: larger than 1 MiB, which is too large for a federation file",
	} {
		_, err := Load(path)
		if err == nil {
			t.Fatalf("%s was loaded", path)
		}
		assertEqual(t, want, err.Error())
		assertEqual(t, path == "missing", errors.Is(err, fs.ErrNotExist))
	}
}
