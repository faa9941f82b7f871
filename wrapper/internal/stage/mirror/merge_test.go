package mirror

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

func TestAppendsAreMergedAndRewritesAreNot(t *testing.T) {
	const guarded = "[ -e r ] || echo h >r\necho x >>r"
	for name, c := range map[string]struct {
		code, sent, atHome, there string
		want                      files
	}{
		"one side":        {"", "0\n", ":", "echo b >>r", files{"r": "0\nb\n"}},
		"both sides":      {"", "0\n", "echo a >>r", "echo b >>r", files{"r": "0\na\nb\n"}},
		"the same line":   {"echo a >>r", "0\n", "echo a >>r", "echo a >>r", files{"r": "0\na\na\n"}},
		"a new file":      {"echo $1 >>r", "-", "echo a >>r", "echo b >>r", files{"r": "a\nb\n"}},
		"a computed name": {"echo $1 >>$2", "-", "echo a >>r", "echo b >>r", files{"r": "a\nb\n"}},
		"a header":        {guarded, "-", "printf 'h\na\n' >r", "printf 'h\nb\n' >r", files{"r": "h\na\nb\n"}},
		"a header so far": {guarded, "-", "echo h >r", "printf 'h\nb\n' >r", files{"r": "h\nb\n"}},
		"no header": {
			"echo $1 >>r", "-", "printf 'h\na\n' >r", "printf 'h\nb\n' >r", files{"r": "h\na\nh\nb\n"},
		},
		"emptied at home":    {"echo $1 >>r", "0\n", ": >r", "echo b >>r", files{"r": "b\n"}},
		"moved away at home": {"echo $1 >>r", "0\n", "mv r old", "echo b >>r", files{"r": "b\n", "old": "0\n"}},
		"the same rerun":     {"", "0\n", "printf '0\n1\n' >r", "printf '0\n1\n' >r", files{"r": "0\n1\n"}},
		"two writers": {
			"echo $1 >r", "-", "echo a >r", "echo b >r", files{"r": "a\n", "r.jobrace-beta-1": "b\n"},
		},
		"two longer rewrites": {
			"seq $1 >r", "1\n", "seq 2 >r", "seq 3 >r", files{"r": "1\n2\n", "r.jobrace-beta-1": "1\n2\n3\n"},
		},
		"edited and grown": {
			"echo $1 >>r", "0\n", "echo a >>r", "printf '1\nb\n' >r",
			files{"r": "0\na\n", "r.jobrace-beta-1": "1\nb\n"},
		},
		"not text": {
			"echo $1 >>$2", "-", `printf 'a\0' >r`, `printf 'bb\0' >r`,
			files{"r": "a\x00", "r.jobrace-beta-1": "bb\x00"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"job": ""})
			c.want["job"] = ""
			if c.sent != "-" {
				p.write(p.Home, files{"r": c.sent})
			}
			p.send()
			p.running(c.code)
			p.do(p.Home, c.atHome)
			p.do(p.There, c.there)
			for range 2 {
				p.fetch(Run{})
				p.expect(p.Home, c.want)
			}
			p.peer.ActiveRuns = nil
			p.send()
			delete(c.want, "r.jobrace-beta-1")
			p.expect(p.There, c.want)
		})
	}
}

func TestAFileThatIsOpenOnEitherSideLosesNoLine(t *testing.T) {
	for _, size := range []int{0, 5, 3 * streamPiece} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onEachRoute(t, func(p *pair) {
				start := strings.Repeat("\n", size)
				p.write(p.Home, files{"r": start, "rewritten": "old", "touched": "\x00"})
				p.send()
				writer := func(name string) func(string) {
					file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
					p.check(err)
					p.Cleanup(func() { file.Close() })
					return func(text string) { _, err := file.WriteString(text); p.check(err) }
				}
				atHome, there, rewritten := writer(p.Home+"/r"), writer(p.There+"/r"), writer(p.Home+"/rewritten")
				touched := writer(p.Home + "/touched")
				there("a\n" + start)
				p.do(p.There, "echo new >rewritten; touch touched")
				p.fetch(Run{})
				atHome("b\n" + start)
				rewritten("b\n")
				touched("b")
				p.running("", "beta-2")
				p.send()
				there("c\n")
				p.running("")
				p.fetch(Run{})
				want := files{
					"r": start + "a\n" + start + "b\n" + start + "c\n", "rewritten": "new\nb\n", "touched": "\x00b",
				}
				p.expect(p.Home, want)
				p.expect(p.There, want)
			})
		})
	}
}

func TestAHalfWrittenLineWaitsForItsEnd(t *testing.T) {
	p := newPair(t, files{"r": "0\n"})
	p.send()
	p.running("echo $1 >>r", "beta-2")
	p.do(p.Home, "echo a >>r")
	p.do(p.There, "echo b >>r; printf half >>r")
	p.fetch(Run{})
	p.do(p.Home, "echo c >>r")
	p.do(p.There, "echo ' and half' >>r")
	p.fetch(Run{})
	p.expect(p.Home, files{"r": "0\na\nb\nc\nhalf and half\n"})
}

func TestNestedFoldersAppendALineOnce(t *testing.T) {
	p := newPair(t, files{"sub/r": "0\n"})
	outer, inner := p.Folder, placement.Folder{
		Prefix: placement.Prefix{Home: p.Home + "/sub", There: p.There + "/sub"}, Send: true,
	}
	want := "0\n"
	for _, p.Folder = range []placement.Folder{outer, inner} {
		p.send()
	}
	for i, folder := range []placement.Folder{outer, inner, inner, outer} {
		p.do(inner.Home, fmt.Sprintf("echo home%d >>r", i))
		p.do(inner.There, fmt.Sprintf("echo peer%d >>r", i))
		p.Folder, want = folder, want+fmt.Sprintf("home%d\npeer%[1]d\n", i)
		p.fetch(Run{})
		p.expect(outer.Home, files{"sub/r": want})
	}
}

func TestLinesThatANestedFolderHasSentDoNotComeBack(t *testing.T) {
	for name, stillRunning := range map[string][]string{"appended": {"beta-2"}, "copied whole": nil} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, files{"job": "", "r": "0\n"})
			p.send()
			p.running("echo $1 >>r")
			p.do(p.Home, "echo a >>r")
			p.do(p.There, "echo b >>r")
			p.fetch(Run{})
			above := placement.Prefix{Home: filepath.Dir(p.Home), There: filepath.Dir(p.There)}
			if stillRunning == nil {
				p.peer.ActiveRuns = nil
			}
			_, err := p.set.Send(p.Context(), p.peer, placement.Folder{Prefix: above, Send: true}, Limits{})
			p.check(err)
			p.do(p.There, "grep -q a r; echo c >>r")
			p.running("echo $1 >>r")
			p.fetch(Run{})
			p.expect(p.Home, files{"job": "", "r": "0\na\nb\nc\n"})
		})
	}
}

func TestACopyThatANestedFolderDidNotRecordIsNotMergedWithItself(t *testing.T) {
	p := newPair(t, files{"sub/job": ""})
	p.send()
	p.running("echo $1 >>r", "beta-2")
	p.do(p.Home, "echo a >sub/r; cp -p sub/r "+shell.Quote(p.There+"/sub"))
	below := placement.Prefix{Home: p.Home + "/sub", There: p.There + "/sub"}
	inner := p.set.begin(p.peer, placement.Folder{Prefix: below})
	inner.locked(func() { inner.manifest.put("r", record{Sent: localStamp(p.Home + "/sub/r")}) })
	p.check(inner.save())
	p.send()
	p.do(p.There, "echo b >>sub/r")
	p.fetch(Run{})
	p.expect(p.Home, files{"sub/job": "", "sub/r": "a\nb\n"})
}

func TestADatabaseInUseAtHomeIsNotMixedWithAnother(t *testing.T) {
	const database = "SQLite format 3\x00"
	p := newPair(t, files{"db": database, "idle": database})
	p.send()
	p.write(p.Home, files{"db-wal": "home's"})
	p.write(p.There, files{"db": database + "job", "db-wal": "job", "idle": database + "job"})
	p.fetch(Run{})
	p.expect(p.Home, files{
		"db": database, "db-wal": "home's", "db.jobrace-beta-1": database + "job",
		"db.jobrace-beta-1-wal": "job", "idle": database + "job",
	})
}

// Jobs append on both sides, also in the middle of exchanges that are cut off or whose agent dies.
func TestEveryAppendedLineArrivesOnce(t *testing.T) {
	for seed := range uint64(3 * *histories) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p, random := newPair(t, files{"job": ""}), rand.New(rand.NewPCG(seed, 1))
			p.send()
			p.running("echo $1 >>r", "beta-2")
			link, manifest := p.newLink(), p.set.manifestFile("beta", p.Prefix)
			link.commandCost = 100_000
			var lines, told []string
			addLine := func() {
				lines = append(lines, fmt.Sprintf("line %03d", len(lines)))
				root := []string{p.Home, p.There}[random.IntN(2)]
				told = append(told, lines[len(lines)-1]+" to "+root)
				_, err := appendTo(root+"/r", []byte(lines[len(lines)-1]+"\n"))
				p.check(err)
			}
			for range 20 {
				addLine()
				if link.mend(); random.IntN(2) == 0 {
					link.cutAfter(random.Int64N(2_500_000))
				}
				// The agent dies at its last word with the peer, or just after the write that follows it.
				var stored []byte
				link.between = func() {
					if !link.isCut() {
						stored, _ = os.ReadFile(manifest)
					}
					if random.IntN(8) == 0 {
						addLine()
					}
				}
				var err error
				if random.IntN(2) == 0 {
					err = p.trySend(Limits{})
					told = append(told, fmt.Sprint("send: ", err))
				} else {
					_, err = p.set.Fetch(t.Context(), p.peer, p.Folder, Run{Label: "beta-1"})
					told = append(told, fmt.Sprint("fetch: ", err))
				}
				if err != nil && !link.isCut() {
					t.Fatal(strings.Join(told, "\n"))
				}
				if link.isCut() && stored != nil && random.IntN(2) == 0 {
					p.check(os.WriteFile(manifest, stored, 0o600))
					p.restart()
					told = append(told, "died")
				}
			}
			link.mend()
			link.between = func() {}
			p.running("echo $1 >>r")
			p.fetch(Run{})
			merged, _ := os.ReadFile(p.Home + "/r")
			got := strings.Split(strings.TrimSpace(string(merged)), "\n")
			if !slices.Equal(slices.Sorted(slices.Values(got)), lines) {
				t.Fatalf("home has %q\n%s", got, strings.Join(told, "\n"))
			}
			p.peer.ActiveRuns = nil
			p.send()
			p.expect(p.Home, files{"job": "", "r": string(merged)})
			p.expect(p.There, files{"job": "", "r": string(merged)})
		})
	}
}

func TestAnAppendThatTheAgentDidNotLiveToRecordIsNotRepeated(t *testing.T) {
	cases := map[string]string{
		"": "0\na\nbb\n", "b": "0\na\nbb\n", "bb\n": "0\na\nbb\n",
		"c\nbb\nd\n": "0\na\nc\nbb\nd\n", "c\n": "0\na\nc\nbb\n",
	}
	for arrived, want := range cases {
		t.Run(arrived, func(t *testing.T) {
			p := newPair(t, files{"r": "0\n"})
			p.send()
			p.write(p.Home, files{"r": "0\na\n" + arrived})
			p.write(p.There, files{"r": "0\nbb\n"})
			e := p.set.begin(p.peer, p.Folder)
			e.locked(func() {
				r, start := e.manifest.records["r"], share{Taken: 2, Summed: 2, Sum: sumOf([]byte("0\n"))}
				r.Merge = &merge{Home: start, There: start}
				r.Merge.Home.Coming = extent{At: 4, Size: 3}
				e.manifest.put("r", r)
			})
			p.check(e.save())
			p.restart()
			p.fetch(Run{})
			p.expect(p.Home, files{"r": want})
		})
	}
}

func TestTwoEqualUpdatesOfACountAreReported(t *testing.T) {
	const count = "n=$(($(cat n)+1)); echo $n >n"
	for _, c := range []struct {
		code, atHome string
		told         bool
	}{{count, count, true}, {count, ":", false}, {"echo 1 >n", "echo 1 >n", false}} {
		t.Run(c.code+" beside "+c.atHome, func(t *testing.T) {
			p := newPair(t, files{"n": "0\n"})
			p.send()
			p.running(c.code)
			p.do(p.There, c.code)
			p.do(p.Home, "sleep 0.05; "+c.atHome)
			if remarks := p.fetch(Run{}); strings.Contains(remarks, "one of two updates") != c.told {
				t.Errorf("the user hears %q", remarks)
			}
			p.expect(p.Home, files{"n": "1\n"})
		})
	}
}
