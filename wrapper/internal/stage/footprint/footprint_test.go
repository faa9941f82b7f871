package footprint

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/needs"
	"jobrace/wrapper/internal/stage/placement"
)

// A world is a folder that stands for home's /, with ~ at home/ada, scratch, a group's folder proj and data that the
// user cannot write. In the tests' texts, @ is that folder.
type world struct {
	testing.TB
	root string
	// shared and same list what the peer shares with home and has the same of, by home's names.
	shared, same []string
	assume, send []string
	// isBare says that the peer has no path at all.
	isBare bool
}

func newWorld(tb testing.TB, commands string) *world {
	w := &world{TB: tb, root: newDisk(nil).physical(tb.TempDir())}
	cmd := exec.Command("bash", "-ec", `mkdir -p home/ada/p scratch proj data; cd home/ada/p; touch .jobrace.yaml
put() { for name; do mkdir -p "$(dirname "$name")"; echo text >"$name"; done; }
`+w.full(commands))
	cmd.Dir, cmd.Env = w.root, append(os.Environ(), "HOME="+w.full("@/home/ada"))
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, output)
	}
	return w
}

func (w *world) full(text string) string { return strings.ReplaceAll(text, "@", w.root) }

func (w *world) short(text string) string { return strings.ReplaceAll(text, w.root, "@") }

func (w *world) all(texts []string) (names []string) {
	for _, text := range texts {
		names = append(names, w.full(text))
	}
	return names
}

func (w *world) Has(string) bool { return !w.isBare }

func (w *world) IsShared(folder placement.Prefix) bool {
	return innermost(w.all(w.shared), folder.Home) != ""
}

func (w *world) IsSame(folder placement.Folder) bool {
	return innermost(w.all(w.same), folder.Home) != ""
}

func (w *world) Store(there string, _ bool) string {
	if placement.Holds("/lustre", there) {
		return "/lustre/.jobrace"
	}
	return "/u/ada/.jobrace"
}

func (w *world) plan(dir, script string) *Footprint {
	env := w.all([]string{"HOME=@/home/ada", "SCRATCH=@/scratch", "USER=ada", "PATH=/usr/bin:/bin"})
	j := job.Job{Dir: w.full(dir), SubmitDir: w.full(dir), Script: []byte("#!/bin/bash\n" + w.full(script)), Env: env}
	peerLogin := []string{"HOME=/u/ada", "SCRATCH=/lustre", "USER=al"}
	setting := Setting{
		Job: j, Env: environ.Parse(env), Code: needs.ReadCode(j), Peer: w,
		Login: environ.Parse(env), PeerLogin: environ.Parse(peerLogin),
		Paths: []placement.Prefix{{Home: w.full("@/home/ada"), There: "/u/ada"}}, UserHome: w.full("@/home/ada"),
		State: "/state", Spool: "/u/ada/.jobrace", Assumed: w.all(w.assume), Listed: w.all(w.send),
		Omits: (&mirror.Set{UserHome: w.full("@/home/ada"), State: "/state"}).Omits,
		MayWrite: func(name string) bool {
			return innermost(w.all([]string{"@/home/ada", "@/scratch", "@/proj"}), name) != ""
		},
	}
	setting.Job.Env = nil
	f := New(setting)
	f.Add(needs.Scan{Job: j, HomeLogin: env, PeerEnv: peerLogin, Travels: f.Travels}.Find())
	return f
}

// outline leaves out what every job has.
func (w *world) outline(f *Footprint) (lines []string) {
	words := map[Treatment]string{
		Mirrored: "mirrored", Made: "made", Unsent: "unsent", Listed: "listed", Borrowed: "borrowed", Shared: "shared",
		Left: "left", Missed: "missed",
	}
	for _, e := range f.Outline() {
		line := w.short(e.Path) + " " + words[e.Treatment]
		if !slices.Contains([]string{"~ made", "@/scratch made", "~/p mirrored"}, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

const project1 = "@/home/ada/p"

func TestEachEntryGetsOneTreatment(t *testing.T) {
	for name, c := range map[string]struct {
		files, script              string
		shared, same, assume, send []string
		// want is the outline, with commas between its lines, and obstacle a part of the only one.
		want, obstacle string
	}{
		"reads and writes": {
			files:  "put ~/in ~/unnamed @/scratch/runs/old/x",
			script: "cat ~/in >../out; mkdir $SCRATCH/runs/$SLURM_JOB_ID",
			want:   "@/scratch/runs made, ~/in mirrored, ~/out mirrored",
		},
		"an index beside its file": {
			files: "put ~/ref/g.fa ~/ref/g.fa.fai ~/ref/g.dict ~/ref/other.fa", script: "cat ~/ref/g.fa",
			want: "~/ref/g.dict mirrored, ~/ref/g.fa mirrored, ~/ref/g.fa.fai mirrored",
		},
		"another project's program": {
			files: "put ~/q/{setup.py,bin/run,lib.py}; chmod +x ~/q/bin/run", script: "~/q/bin/run",
			want: "~/q mirrored",
		},
		"links": {
			files:  "put @/proj/x/y; ln -s @/proj/x ~/lab; mkdir @/scratch/c; ln -s @/scratch/c ckpt",
			script: "cat ~/lab/y", want: "@/proj/x/y mirrored, @/scratch/c mirrored, ~/lab mirrored",
		},
		"a loop of links": {files: "ln -s a b; ln -s b a", script: "cat a/x"},
		"the site's data": {
			files: "put @/data/{a,b}/x", script: "cat @/data/a/x @/data/b/x", same: []string{"@/data/a"},
			want: "@/data/a/x borrowed, @/data/b/x mirrored",
		},
		"the user's data is sent, though the peer has it": {
			files: "put ~/d/x", script: "cat ~/d/x", same: []string{"@/home/ada/d"}, want: "~/d/x mirrored",
		},
		"a shared folder": {
			files: "put @/proj/x", script: "cat @/proj/x >@/proj/y", shared: []string{"@/proj"}, want: "@/proj shared",
		},
		"an assumed folder": {
			files: "put ~/d/x", script: "cat ~/d/x", assume: []string{"@/home/ada/d"}, want: "~/d left, ~/d/x left",
		},
		"a listed folder": {
			files: "put ~/d/x", script: "cat ~/d/x", send: []string{"@/home/ada/d"}, want: "~/d listed",
		},
		"software": {
			files:  "put ~/v/{pyvenv.cfg,bin/activate} ~/sw/{bin/tool,lib/x}; chmod +x ~/sw/bin/tool",
			script: ". ~/v/bin/activate; ~/sw/bin/tool", want: "~/sw left, ~/v left",
		},
		"data beside a group's software": {
			files:  "put @/proj/{bin/tool,lib/x,data/x,out/old}; chmod +x @/proj/bin/tool",
			script: "@/proj/bin/tool @/proj/data/x >@/proj/out/new",
			want:   "@/proj left, @/proj/data/x mirrored, @/proj/out/new mirrored",
		},
		"all of a group's folder that has software too": {
			files: "put @/proj/{bin/tool,lib/x,data/x}", script: "prog --root @/proj", want: "@/proj mirrored",
		},
		"a dot-file that the job replaces": {
			script: "echo >~/.rc", want: "~/.rc missed", obstacle: "would replace your own /u/ada/.rc",
		},
		"the folders that computed outputs go to": {
			files: "put ~/{a,b}/{1,2}/old", script: "echo >~/a/$(prog)/x; prog --out ~/b/$(prog)/x",
			want: "~/a made, ~/a/1 made, ~/a/2 made, ~/b made, ~/b/1 made, ~/b/2 made",
		},
		"settings that differ": {
			files: "put ~/.config/x", script: "cat ~/.config/x", want: "~/.config/x missed",
			obstacle: "`send: [~/.config/x]`",
		},
		"settings that are the same": {
			files: "put ~/.rc", script: "cat ~/.rc", same: []string{"@/home/ada"}, want: "~/.rc borrowed",
		},
		"what is ignored": {
			files: "put big/x; echo big/ >.jobraceignore", script: "cat big/x",
			want: "~/p/big/x missed", obstacle: "~/p/big is listed in .jobraceignore",
		},
		"all of ~":       {script: "tar cf /dev/null ~", obstacle: "names all of ~"},
		"all of scratch": {script: "grep -r x $SCRATCH", obstacle: "names all of @/scratch"},
		"all of /":       {script: "ls /"},
		"an environment that is to be copied": {
			files: "put v/{pyvenv.cfg,bin/activate}; echo '!v' >.jobraceignore", script: ". v/bin/activate",
		},
		"the site's program": {
			files: "put @/data/tool; chmod +x @/data/tool", script: "@/data/tool", want: "@/data/tool left",
		},
		"a shared text with home's paths": {
			files: "put ~/x; echo @/home/ada/x >@/proj/list.txt", script: "xargs cat <@/proj/list.txt",
			shared: []string{"@/proj"}, want: "@/proj shared, ~/x mirrored", obstacle: "list.txt spells out paths",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.files)
			w.shared, w.same, w.assume, w.send = c.shared, c.same, c.assume, c.send
			f := w.plan(project1, c.script)
			if got := strings.Join(w.outline(f), ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			_, obstacles := f.Place()
			if got := w.short(fmt.Sprint(obstacles)); (obstacles == nil) != (c.obstacle == "") || len(obstacles) > 1 ||
				!strings.Contains(got, c.obstacle) {
				t.Errorf("the obstacles are %s, want %q", got, c.obstacle)
			}
		})
	}
}

func TestTheTreeIsLaidOutAsHomeIs(t *testing.T) {
	w := newWorld(t, "put sub/x ~/v/{pyvenv.cfg,bin/activate} @/proj/ada/in")
	f := w.plan(project1+"/sub", ". ~/v/bin/activate; cat @/proj/$USER/in >$SCRATCH/out")
	place, _ := f.Place()
	shorten := strings.NewReplacer("/u/ada/.jobrace/trees/"+f.Key(), "H", "/lustre/.jobrace/trees/"+f.Key(), "S",
		w.root, "@").Replace
	var got []string
	for _, folder := range place.Folders {
		got = append(got, shorten(fmt.Sprint(folder.There, " ", folder.Scope.Parts, " but ", folder.Scope.Others)))
	}
	for _, link := range slices.Concat(place.Tree.Links, place.Tree.Entrances) {
		got = append(got, shorten(link.At+" -> "+link.To))
	}
	rewritten, _ := place.Rewrite(w.full("@/proj/$USER/in @/home/ada/y /usr/bin"))
	got = append(got, shorten(rewritten), shorten(fmt.Sprint(place.Tree.Home, place.Tree.Variables)))
	want := []string{
		"H@/home/ada/p/sub [.] but []", "H@/home/ada/p [.] but [sub]", "H@/home/ada [] but [p/sub p]",
		"S@/proj [ada/in] but []", "S@/scratch [out] but []",
		"S@/home/ada -> H@/home/ada", "S@/proj/al -> S@/proj/ada", "H@/home/ada/v -> /u/ada/v",
		"H@/proj -> S@/proj", "H@/scratch -> S@/scratch", "/u/ada/p -> H@/home/ada/p",
		"S@/proj/$USER/in H@/home/ada/y /usr/bin", "H@/home/ada[{SCRATCH S@/scratch /lustre}]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAJobInARootGetsOnlyTheFoldersThatItHasAWordFor(t *testing.T) {
	w := newWorld(t, "put ~/{note,pkg/x,thesis/x}")
	place, _ := w.plan("@/home/ada", "python3 -c 'import pkg'").Place()
	for name, want := range map[string]bool{"note": true, "pkg/x": true, "thesis/x": false, "p": false} {
		if place.Folders[0].Scope.Sends(name) != want {
			t.Errorf("%s is sent: %v", name, !want)
		}
	}
}

func TestAnAssumedFolderIsNotSentForHoldingTheProject(t *testing.T) {
	w := newWorld(t, "put @/proj/{p/x,theirs/x}")
	w.assume = []string{"@/proj"}
	scope := w.plan("@/proj/p", "cat x").scope()
	if !scope.Sends(w.full("@/proj/p/x")) || scope.Sends(w.full("@/proj/theirs/x")) {
		t.Error(scope)
	}
}

func TestTheTreeLeadsToSoftwareBesideDataThatIsSent(t *testing.T) {
	w := newWorld(t, "put ~/lab/{bin/tool,lib/x,data/x}; chmod +x ~/lab/bin/tool")
	place, _ := w.plan(project1, "~/lab/bin/tool ~/lab/data/x").Place()
	for _, name := range []string{"/lab/bin", "/lab/lib"} {
		if !slices.Contains(place.Tree.Links, placement.Link{At: place.Tree.Home + name, To: "/u/ada" + name}) {
			t.Error(name, place.Tree.Links)
		}
	}
}

func TestFoldersOfOneSweepShareATree(t *testing.T) {
	w := newWorld(t, "mkdir -p ~/sweep/{1,2} ~/{a,b}")
	key := func(dir string) string { return w.plan("@/home/ada/"+dir, "").Key() }
	if key("sweep/1") != key("sweep/2") || key("a") == key("b") || !placement.IsInTree("/trees/"+key("a")+"/x") {
		t.Error(key("sweep/1"), key("sweep/2"), key("a"), key("b"))
	}
}

func TestOnlyWhatTheJobDoesWithoutIsLeftOutForItsSize(t *testing.T) {
	const files = "put out/{old/x,best/x,summary} data/x ~/set/x sub/x"
	for name, c := range map[string]struct {
		dir, script, heavy string
		same               []string
		// sent and unsent are names in ~. Neither is given if nothing can be done.
		sent, unsent string
	}{
		"old runs": {
			script: "prog out/$SLURM_JOB_ID/x best", heavy: "p/out", sent: "p/out/best/x p/out/summary",
			unsent: "p/out/old/x",
		},
		"an output folder":                 {script: "prog --out out", heavy: "p/out", unsent: "p/out/old/x"},
		"one that the job may resume from": {script: "prog --resume --out out", heavy: "p/out"},
		"an unnamed folder where it works": {script: "./prog", heavy: "p/data"},
		"one elsewhere in the project":     {dir: "/sub", script: "./prog", heavy: "p/data", unsent: "p/data/x"},
		"one there that it has a word for": {dir: "/sub", script: "prog data", heavy: "p/data"},
		"data that it reads":               {script: "prog ~/set", heavy: "set"},
		"data of which the peer has the same": {
			script: "prog ~/set", heavy: "set", same: []string{"@"}, unsent: "set/x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, files)
			w.same = c.same
			f := w.plan(project1+c.dir, c.script)
			if f.Lighten([]string{w.full("@/home/ada/" + c.heavy)}) != (c.unsent != "") {
				t.Fatal(w.outline(f))
			}
			for _, name := range strings.Fields(c.sent + " " + c.unsent) {
				if f.scope().Sends(w.full("@/home/ada/"+name)) == (name == c.unsent) {
					t.Error(name, w.outline(f))
				}
			}
		})
	}
}

// BenchmarkHostile plans jobs that name what is huge or endless.
func BenchmarkHostile(b *testing.B) {
	w := newWorld(b, `ln -s a b; ln -s b a; truncate -s 10G huge.txt
mkdir ~/many @/scratch/many; for at in ~ @/scratch; do (cd $at; seq 20000 | xargs touch); done`)
	for name, script := range map[string]string{
		"root": "find /", "home": "find ~; cat ~/$1", "scratch": "cat $SCRATCH/*", "loop": "cat a/x",
		"text": "cat huge.txt",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w.plan(project1, script).Place()
			}
		})
	}
}
