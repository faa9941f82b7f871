package footprint

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"jobrace/wrapper/internal/stage/placement"
)

func TestANameThatIsBuiltLeadsToProvidedSoftware(t *testing.T) {
	for name, c := range map[string]struct {
		files, top, rest string
		isPeers          bool
	}{
		"in the user's folder":        {top: "@/proj/ada", rest: "/v"},
		"further down":                {top: "@/proj", rest: "/ada/envs/v"},
		"among a conda's":             {files: "put @/proj/c/conda-meta/x", top: "@/proj", rest: "/c/envs/v"},
		"in a folder of the site's":   {top: "@/data", rest: "/apps/v"},
		"the peer's own, elsewhere":   {top: "@/proj/ada", rest: "/v", isPeers: true},
		"behind a link of the site's": {files: "ln -s proj @/work", top: "@/work", rest: "/v"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.files+"\nput "+c.top+c.rest+"/{pyvenv.cfg,bin/activate}")
			f := w.plan(project1, "top="+c.top+"; . $top"+c.rest+"/bin/activate")
			venv := w.full(c.top + c.rest)
			f.Provide(slices.Compact([]string{f.physical(venv), venv}), "/store/v", !c.isPeers)
			place, _ := f.Place()
			top, _ := place.Rewrite(w.full(c.top))
			var links placement.Placement
			for _, link := range place.Tree.Links {
				links.Prefixes = append(links.Prefixes, placement.Prefix{Home: link.At, There: link.To})
			}
			if got := links.Relink(links.Relink(top + c.rest)); got != "/store/v" {
				t.Errorf("no link in %s leads to the copy: %v", top, place.Tree.Links)
			}
		})
	}
}

func TestATextInCarriedSoftwareMaySpellOutOnlyThatSoftware(t *testing.T) {
	for spelt, want := range map[string]int{"@/data/md/table": 0, "@/home/ada/table": 1} {
		w := newWorld(t, "put @/data/md/table ~/table; echo cat "+spelt+" >@/data/md/setup.sh")
		f := w.plan(project1, ". @/data/md/setup.sh")
		f.Provide([]string{w.full("@/data/md")}, "/store/md", true)
		if _, obstacles := f.Place(); len(obstacles) != want {
			t.Errorf("with %s the obstacles are %v", spelt, obstacles)
		}
	}
}

// newOpenWorld is a world that everybody may look into, with a peer that has nothing.
func newOpenWorld(t *testing.T, commands string) *world {
	w := newWorld(t, "umask 022; chmod 755 @ @/data; program() { put $1; chmod +x $1; }\n"+commands)
	if err := os.Chmod(path.Dir(w.root), 0o755); err != nil {
		t.Fatal(err)
	}
	if !newDisk(nil).is(path.Dir(path.Dir(w.root)), 0o001) {
		t.Skip("the temporary folder is private")
	}
	w.isBare = true
	return w
}

func TestWhatIsCarriedOfOthersSoftware(t *testing.T) {
	for name, c := range map[string]struct{ program, more, want string }{
		"the nearest prefix":      {"apps/a/bin/x", "put apps/{bin,lib,a/lib}/y", "apps/a"},
		"an environment":          {"c/e/lib/R/bin/R", "put c/{,e/}conda-meta/x c/e/lib/R/lib/x", "c/e"},
		"what holds a bin":        {"vasp/bin/linux/x", "", "vasp"},
		"a project":               {"code/build/x", "put code/.git/HEAD", "code"},
		"a program's own folder":  {"tools/gatk/x", "", "tools/gatk"},
		"of a ~, only its bin":    {"bob/bin/x", "put bob/{.bashrc,lib/y}", "bob/bin"},
		"never all of a ~":        {"bob/x", "put bob/.bashrc", ""},
		"no MPI":                  {"mpi/bin/x", "put mpi/{bin/mpirun,lib/y}", ""},
		"no scheduler":            {"slurm/bin/x", "put slurm/{bin/srun,lib/y}", ""},
		"nothing that is for few": {"g16/x", "chmod 750 g16", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newOpenWorld(t, "cd @/data; program "+c.program+"\n"+c.more)
			program := w.full("@/data/" + c.program)
			got := w.plan(project1, program).OthersSoftware(program)
			if strings.TrimPrefix(got, w.full("@/data/")) != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			w.isBare = false
			if got := w.plan(project1, program).OthersSoftware(program); got != "" {
				t.Errorf("%s is carried, though the peer has its own", got)
			}
		})
	}
}

func TestWhichCachesAreCarried(t *testing.T) {
	w := newOpenWorld(t, "put ~/.cache/{a,b}/x ~/.config/c/x")
	for script, want := range map[string][2]string{
		"prog ~/.cache/a ~/.config/c":   {"a", "a"},
		"export TOOL_HOME=~/.cache/a":   {"a", ""},
		"mkdir -p ~/.cache/b":           {"b", ""},
		"prog ~/.cache ~/.cache/absent": {"", ""},
	} {
		for i, isBare := range []bool{true, false} {
			w.isBare = isBare
			got := strings.Join(w.plan(project1, script).NamedCaches(nil), " ")
			if strings.TrimPrefix(got, w.full("@/home/ada/.cache/")) != want[i] {
				t.Errorf("%s: got %q from a bare peer (%v), want %q", script, got, isBare, want[i])
			}
		}
	}
}
