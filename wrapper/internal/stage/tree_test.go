package stage

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// A nursery is a folder with two versions of a conda and of an environment, and a tree that leads to them.
type nursery struct {
	*testing.T
	dir string
}

func newNursery(t *testing.T) nursery {
	n := nursery{t, t.TempDir()}
	n.bash(`mkdir -p {conda1,conda2}/{bin,envs} sci1 sci2 other
for folder in sci1 sci2 other conda?/bin; do echo $folder >$folder/python; done; : >conda1/old`)
	return n
}

func (n nursery) bash(script string) string {
	n.Helper()
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir = n.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		n.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func (n nursery) link(at, to string, opens bool) placement.Link {
	return placement.Link{At: n.dir + "/tree/" + at, To: n.dir + "/" + to, Opens: opens}
}

func (n nursery) conda(version string) []placement.Link {
	return []placement.Link{n.link("conda", version, true), n.link("conda/envs", version+"/envs", true)}
}

// grow fails if a running job would miss the file inUse after any command that changes the tree.
func (n nursery) grow(links []placement.Link, inUse string, kept ...string) {
	n.Helper()
	script := fmt.Sprintf("top=$PWD/tree mark=%s links=(%s) kept=(%s)\n",
		placement.LinkMark, shell.Join(linkWords(links)...), shell.Join(kept...))
	for _, name := range []string{"rm", "rmdir", "mv", "ln", "find", "mkdir"} {
		script += fmt.Sprintf(`%[1]s() { command %[1]s "$@" || return; [[ -e tree/%s ]] || echo "%[1]s $*"; }`+"\n",
			name, inUse)
	}
	if said := n.bash(script + treeScript); said != "" && inUse != "" {
		n.Errorf("%s was missing after:\n%s", inUse, said)
	}
}

func (n nursery) expect(name, want string) {
	n.Helper()
	if got, err := os.ReadFile(n.dir + "/tree/" + name); strings.TrimSpace(string(got)) != want {
		n.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestOpeningAFolderLeavesTheLinksThatJobsUse(t *testing.T) {
	const python = "conda/envs/sci/python"
	for _, second := range [][2]string{{"sci", "sci1"}, {"other", "other"}} {
		t.Run(second[0], func(t *testing.T) {
			n := newNursery(t)
			sci := n.link("conda/envs/sci", "sci1", false)
			n.grow([]placement.Link{sci}, "")
			for _, version := range []string{"conda1", "conda2"} {
				n.grow(append(n.conda(version), n.link("conda/envs/"+second[0], second[1], false)), python, sci.At)
				n.expect(python, "sci1")
				n.expect("conda/envs/"+second[0]+"/python", second[1])
				n.expect("conda/bin/python", version+"/bin")
			}
			if got := n.bash("ls tree/conda"); got != "bin\nenvs\n" {
				t.Errorf("the opened folder holds %q", got)
			}
		})
	}
}

func TestALinkIsReplacedByOneCommand(t *testing.T) {
	n := newNursery(t)
	n.grow([]placement.Link{n.link("conda", "conda1", false)}, "")
	n.grow(append(n.conda("conda1"), n.link("conda/envs/sci", "sci1", false)), "conda/bin/python")
	n.grow(append(n.conda("conda1"), n.link("conda/envs/sci", "sci2", false)), "conda/envs/sci/python")
	n.expect("conda/envs/sci/python", "sci2")
	if got := n.bash("find tree conda1 -name '*jobrace*' ! -name .jobrace-to | sort"); got !=
		"tree/.jobrace-links\ntree/.jobrace-modules\n" {
		t.Errorf("jobrace has left %q", got)
	}
}

func TestNoLinkIsMadeInTheClustersOwnFolder(t *testing.T) {
	n := newNursery(t)
	n.bash("cp -r other conda1/envs/sci; cp -r other conda1/envs/own")
	const listOwn = "find conda1 -printf '%p %y\n' | sort"
	before, conda := n.bash(listOwn), n.link("conda", "conda1", true)
	n.grow([]placement.Link{conda}, "")
	n.grow([]placement.Link{n.link("conda/envs/sci", "sci1", false), n.link("conda/envs/new", "sci2", false)},
		"conda/envs/own/python", conda.At)
	n.expect("conda/envs/sci/python", "sci1")
	n.expect("conda/envs/new/python", "sci2")
	if after := n.bash(listOwn); after != before {
		t.Errorf("the cluster's conda was\n%s\nand is\n%s", before, after)
	}
}
