package installtest

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A listed package is what go list says of it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
}

// A checker type-checks the packages of one platform, dependencies first.
type checker struct {
	done    map[string]*types.Package
	current listed
}

func (c *checker) Import(path string) (*types.Package, error) {
	if vendored, is := c.current.ImportMap[path]; is {
		path = vendored
	}
	return c.done[path], nil
}

// Compiling every dependency for each platform takes minutes. jobrace is pure Go, so what can differ is what
// type-checking finds: a call, constant or field that a platform lacks.
func TestTheProgramsTypeCheckOnOtherPlatforms(t *testing.T) {
	newInstaller(t)
	files, parsed := token.NewFileSet(), map[string]*ast.File{}
	for _, platform := range []string{"linux/arm64", "darwin/arm64", "darwin/amd64"} {
		system, arch, _ := strings.Cut(platform, "/")
		list := exec.Command(
			"go",
			"list",
			"-deps",
			"-json=ImportPath,Dir,GoFiles,ImportMap",
			"./wrapper/cmd/...",
			"./plugins/...",
		)
		list.Dir, list.Env = repository, append(list.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
		listing, err := list.Output()
		check(t, err)
		c := checker{done: map[string]*types.Package{"unsafe": types.Unsafe}}
		for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
			c.current = listed{}
			if check(t, decoder.Decode(&c.current)); c.current.ImportPath == "unsafe" {
				continue
			}
			var sources []*ast.File
			for _, name := range c.current.GoFiles {
				if name = filepath.Join(c.current.Dir, name); parsed[name] == nil {
					parsed[name], err = parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
					check(t, err)
				}
				sources = append(sources, parsed[name])
			}
			config := types.Config{
				Importer:         &c,
				Sizes:            types.SizesFor("gc", arch),
				IgnoreFuncBodies: !strings.HasPrefix(c.current.ImportPath, "jobrace/"),
			}
			if c.done[c.current.ImportPath], err = config.Check(c.current.ImportPath, files, sources, nil); err != nil {
				t.Fatalf("on %s: %v", platform, err)
			}
		}
		if c.done["jobrace/wrapper/cmd/jobrace"] == nil {
			t.Errorf("on %s the main program was not checked", platform)
		}
	}
}
