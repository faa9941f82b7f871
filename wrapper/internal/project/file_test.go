package project

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/federation"
)

const federationFile = `send: /listed
clusters:
  alpha: {scheduler: slurm}
  beta: {scheduler: slurm, ssh: beta, options: [-A lab], env: {A: a, B: b}, setup: first, disabled: true}
`

// A bench is a user's home folder with the project p in it.
type bench struct {
	*testing.T
	home, root string
	fed        *federation.Federation
}

func newBench(t *testing.T, text string) bench {
	b := bench{T: t, home: tempDir(t)}
	b.root, b.fed = b.home+"/p", parsed(t)
	t.Setenv("HOME", b.home)
	t.Setenv("SCRATCH", "/scratch/ada")
	write(t, b.root+"/"+FileName, text)
	for link, target := range map[string]string{
		"near": "data", "far": "../elsewhere", "top": "/", "loop": "loop",
		"sly": "top/../etc/new", "hooks": ".git/hooks",
	} {
		must(t, os.Symlink(target, b.root+"/"+link))
	}
	return b
}

func parsed(t *testing.T) *federation.Federation {
	fed, err := federation.Parse("f.yaml", []byte(federationFile))
	must(t, err)
	return fed
}

func (b bench) apply() (Settings, error) {
	file, err := Read(b.root, b.fed)
	if err != nil {
		return Settings{}, err
	}
	return file.Apply(b.fed, b.home+"/state")
}

func (b bench) trust() {
	file, err := Read(b.root, b.fed)
	must(b.T, err)
	must(b.T, file.Trust(b.home+"/state"))
}

func (b bench) expectError(want string) {
	b.Helper()
	if _, err := b.apply(); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), b.home, "~"), want) {
		b.Errorf("got %v, want %q", err, want)
	}
}

func TestWhatStaysInTheProjectNeedsNoConsent(t *testing.T) {
	b := newBench(t, "\ufeffsend: [data, near/x, ~/p/a b]\r\nfetch: ./out/\r\nmax_files: 9\r\n"+
		"clusters:\r\n  alpha: {disabled: yes}\r\n  beta: {disabled: no}\r\n  theirs: {setup: x}\r\n")
	want := Settings{
		*parsed(t), []string{b.root + "/data", b.root + "/near/x", b.root + "/a b"}, []string{b.root + "/out"},
	}
	want.Federation.MaxFiles, want.Federation.Clusters[0].Disabled = 9, true
	got, err := b.apply()
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAllElseNeedsConsent(t *testing.T) {
	powers := map[string]string{
		"send: ../q": "sends ../q", "send: ~": "sends ~", "fetch: [out, ~/.bashrc]": "fetches ~/.bashrc",
		"send: ../p2": "sends ../p2", "fetch: out/$SCRATCH": "fetches out/$SCRATCH",
		"send: far/x": "sends far/x (~/elsewhere/x)", "fetch: sly": "fetches sly (/etc/new)",
		"send: loop": "sends loop (a loop of links)", "send: .git/config": "sends .git/config",
		"fetch: hooks": "fetches hooks", "max_send: 2GiB": "raises max_send", "max_files: 99999": "raises max_files",
	}
	for key, value := range map[string]string{
		"setup": "x", "check": "x", "container": "x", "env": "{BASH_ENV: x}", "options": "--prolog=x", "drop": "mem",
		"allow": "HF_TOKEN", "assume": "x", "modules": "{a: b}", "partitions": "{a: b}", "gpus": "{a: b}",
	} {
		powers["clusters: {beta: {"+key+": "+value+"}}"] = "sets " + key + " for beta"
	}
	for text, power := range powers {
		b := newBench(t, "# settings\n"+text)
		b.expectError("~/p/.jobrace.yaml:2: the file " + power +
			", and is not trusted; read it, and run `jobrace trust ~/p`")
		b.trust()
		if _, err := b.apply(); err != nil {
			t.Errorf("%s, once trusted: %v", text, err)
		}
	}
}

func TestATrustedFileAddsToTheFederation(t *testing.T) {
	b := newBench(t, `send: [.env, "${SCRATCH}/a$$b"]
fetch: ~/out
clusters: {beta: {options: -p long, env: {B: c}, setup: second, allow: T}}`)
	b.trust()
	want := Settings{Federation: *parsed(t)}
	want.Federation.Send = []string{"/listed", b.root + "/.env", "/scratch/ada/a$b"}
	want.Federation.Fetch = []string{b.home + "/out"}
	beta := &want.Federation.Clusters[1]
	beta.Options, beta.Allow = []string{"-A", "lab", "-p", "long"}, []string{"T"}
	beta.Env["B"], beta.Setup = "c", "first\nsecond"
	got, err := b.apply()
	must(t, err)
	if diff := cmp.Diff(want, got) + cmp.Diff(parsed(t), b.fed); diff != "" {
		t.Error(diff)
	}
}

func TestConsentIsForOneFileInOnePlace(t *testing.T) {
	const text = "send: [near, ~/data]\n"
	b := newBench(t, text)
	b.trust()
	clone := b
	clone.root = b.home + "/clone"
	write(t, clone.root+"/"+FileName, text)
	clone.expectError("is not trusted")

	write(t, b.root+"/"+FileName, text+"fetch: x\n")
	b.expectError("has changed since it was trusted")
	b.trust()
	must(t, os.Remove(b.root+"/near"))
	must(t, os.Symlink("../.ssh", b.root+"/near"))
	b.expectError("sends near (~/.ssh), and has changed")
	b.trust()
	must(t, Distrust(b.home+"/state", b.root))
	b.expectError("is not trusted")
}

func TestAMistakeNamesItsFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nsned: x":                       `2: unknown key "sned"; did you mean "send"?`,
		"home: beta":                      `1: key "home" belongs in the federation file`,
		"setup: x":                        `1: key "setup" belongs under "clusters"`,
		"clusters:\n  beta:\n    ssh: x":  `3: key "ssh" belongs in the federation file`,
		"clusters:\n  beta:\n    send: x": `3: key "send" belongs at the top level`,
		"clusters:\n  btea: {}":           `2: f.yaml has no cluster "btea"; did you mean "beta"?`,
		"send:\n\t- x":                    "2: the line is indented with a tab",
		"send: a\nsend: b":                `2: duplicate key "send"`,
		"- data":                          "1: the file must be a mapping",
		"send:\n  - a\n  - data/*.csv":    `3: "data/*.csv": it is taken as one name`,
		"send: a, b":                      `1: "a, b": it is taken as one name`,
		"send: ~bob/x":                    `1: "~bob/x": ~ stands only for your own`,
		strings.Repeat("#", 1<<17):        " the file is larger than",
	} {
		newBench(t, text).expectError("~/p/.jobrace.yaml:" + want)
	}
	b := newBench(t, "fetch: $UNSET/x")
	b.trust()
	b.expectError(`:1: "$UNSET/x": $UNSET is not set`)

	name := filepath.Join(b.root, FileName)
	must(t, os.Rename(name, b.root+"/.jobrace.yml"))
	b.expectError("rename it to .jobrace.yaml")
	must(t, syscall.Mkfifo(name, 0o600))
	b.expectError("not an ordinary file")
}

// BenchmarkSettings is what a project's file adds to a submission.
func BenchmarkSettings(b *testing.B) {
	root, state := b.TempDir(), b.TempDir()
	fed, _ := federation.Parse("f.yaml", []byte(federationFile))
	if err := os.WriteFile(root+"/"+FileName, []byte("send: [a, b/c]\nfetch: out\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		file, err := Read(Root(root, state), fed)
		if err == nil {
			_, err = file.Apply(fed, state)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
