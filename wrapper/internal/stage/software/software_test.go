package software

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"jobrace/shared/remote"
)

// A trial has a ~ and a cluster's store side by side. It counts what is sent, and can cut the link.
type trial struct {
	*testing.T
	home, store string
	set         *Set
	pool        *remote.Pool
	sent, cutAt int64
}

func newTrial(t *testing.T, commands string) *trial {
	t.Parallel()
	root := resolved(t.TempDir())
	r := &trial{T: t, home: root + "/h", store: root + "/a/longer/store", set: &Set{Folder: root + "/state"}}
	r.pool = remote.NewLocalPool(os.Environ())
	t.Cleanup(func() { r.pool.Close() })
	r.do(root, "mkdir h; cd h; HOME=$PWD\n"+commands)
	return r
}

func (r *trial) do(folder, commands string) string {
	r.Helper()
	cmd := exec.Command("bash", "-ec", commands)
	cmd.Dir = folder
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v: %s", commands, err, output)
	}
	return string(output)
}

var errCut = errors.New("the link is cut")

func (r *trial) Run(ctx context.Context, command remote.Command) (remote.Result, error) {
	if command.Stdin == nil {
		return r.pool.Run(ctx, command)
	}
	input, err := io.ReadAll(command.Stdin)
	isCut := r.cutAt > 0 && r.sent+int64(len(input)) > r.cutAt
	if isCut {
		input, err = input[:r.cutAt-r.sent], errCut
	}
	r.sent, command.Stdin = r.sent+int64(len(input)), bytes.NewReader(input)
	result, failure := r.pool.Run(ctx, command)
	return result, errors.Join(err, failure)
}

// carry sends the bundle that holds a name in ~, and those that it needs.
func (r *trial) carry(name string) (*Bundle, error) {
	finder := &Finder{UserHome: r.home, IsUsers: func(folder string) bool { return strings.HasPrefix(folder, r.home) }}
	r.sent = 0
	b := finder.Add(r.home + "/" + name)
	return b, r.settle(finder, b)
}

func (r *trial) settle(finder *Finder, b *Bundle) error {
	settleNeeded := func(needed *Bundle) error { return r.settle(finder, needed) }
	if err := r.set.Prepare(r.Context(), finder, b, r.store, "", settleNeeded); err != nil {
		return err
	}
	return r.set.Carry(r.Context(), Peer{Runner: r}, b, true, func(Load) error { return nil })
}

func (r *trial) mustCarry(name string) *Bundle {
	r.Helper()
	b, err := r.carry(name)
	if err != nil {
		r.Fatal(err)
	}
	return b
}

const environment = `mkdir -p env/{conda-meta,bin,lib,envs/other}; cd env
printf '#!/bin/sh\necho %s %s\n' $HOME/env/lib $HOME/envy >bin/tool; chmod +x bin/tool
ln -s $HOME/env/bin/tool bin/absolute; ln -s tool bin/relative; head -c 300000 /dev/urandom >lib/big
{ printf 'a\0%s/lib' $HOME/env; head -c 255 /dev/zero; printf end; } >lib/padded
printf 'a\0%s/lib\0\0end' $HOME/env >lib/tight
`

func TestACopyHasItsOwnPlaceWrittenIntoIt(t *testing.T) {
	r := newTrial(t, environment)
	b := r.mustCarry("env/bin/tool")
	got := r.do(b.There, `bin/relative; readlink bin/absolute; ls; cd lib; tr -s '\0' ' ' <padded; echo
[[ $(stat -c %s padded) == $(stat -c %s `+b.Home+`/lib/padded) ]]; cmp tight `+b.Home+`/lib/tight`)
	want := "@/lib " + r.home + "/envy\n@/bin/tool\nbin\nconda-meta\nlib\na @/lib end\n"
	if got = strings.ReplaceAll(got, b.There, "@"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyClustersThatShareAFolderWaitForEachOthersCopy(t *testing.T) {
	r := newTrial(t, environment)
	b := r.mustCarry("env/bin/tool")
	r.do(r.home, "rm -r "+r.store)
	carry := func(ctx context.Context, disk string, allow func(Load) error) error {
		return r.set.Carry(ctx, Peer{Runner: r, Disk: disk}, b, true, allow)
	}
	refuse := func(Load) error { return errCut }
	_ = carry(t.Context(), "a", func(Load) error {
		if err := carry(t.Context(), "b", refuse); !errors.Is(err, errCut) {
			t.Errorf("another disk: %v", err)
		}
		soon, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := carry(soon, "a", refuse); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the same disk: %v", err)
		}
		return errCut
	})
}

func TestAShorterPlaceMovesNoByteOfABinaryFile(t *testing.T) {
	moved, _ := mover{{Home: "/home/ada/env", There: "/s/env"}}.replace([]byte("/home/ada/env/lib:x"), true)
	if string(moved) != "////////s/env/lib:x" {
		t.Error(string(moved))
	}
}

func TestAChangeSendsOnlyItselfAndLeavesTheEarlierCopyAlone(t *testing.T) {
	r := newTrial(t, environment)
	first := r.mustCarry("env")
	r.do(first.Home, "mkdir lib/__pycache__; echo 1 >lib/__pycache__/x.pyc")
	if again := r.mustCarry("env"); again.There != first.There || r.sent > 0 {
		t.Errorf("%d bytes were sent to %s", r.sent, again.There)
	}
	r.do(first.Home, "echo new >lib/package; rm lib/tight")
	second := r.mustCarry("env")
	if second.There == first.There || r.sent > 20_000 {
		t.Errorf("%d bytes were sent to %s", r.sent, second.There)
	}
	for b, want := range map[*Bundle]string{first: "big padded tight", second: "__pycache__ big package padded"} {
		got := r.do(b.There, "export LC_ALL=C; echo $(ls lib); bin/tool; grep -ac $PWD/lib lib/padded")
		if want += "\n" + b.There + "/lib " + r.home + "/envy\n1\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACutTransferResumesAndAPurgeIsMended(t *testing.T) {
	const size = 40 << 20
	r := newTrial(t, environment+"head -c 40M /dev/urandom >lib/huge")
	for _, r.cutAt = range []int64{200_000, size / 2} {
		if _, err := r.carry("env"); !errors.Is(err, errCut) {
			t.Fatal(err)
		}
	}
	r.cutAt = 0
	b := r.mustCarry("env")
	if r.sent > size*6/10 {
		t.Errorf("%d bytes were sent", r.sent)
	}
	same := "cmp lib/huge " + b.Home + "/lib/huge; cmp lib/big " + b.Home + "/lib/big; test ! -e lib/stray"
	r.do(b.There, same+"; rm lib/big; touch lib/stray")
	if r.mustCarry("env"); r.sent > 400_000 {
		t.Errorf("%d bytes were sent", r.sent)
	}
	r.do(b.There, same)
}

func TestAVirtualEnvironmentBringsTheUsersOwnInterpreter(t *testing.T) {
	r := newTrial(t, `mkdir -p .pythons/3/{bin,lib} venv/bin; printf '#!/bin/sh\necho $HOME\n' >.pythons/3/bin/python
echo "home = $HOME/.pythons/3/bin" >venv/pyvenv.cfg; ln -s $HOME/.pythons/3/bin/python /bin/sh venv/bin`)
	b := r.mustCarry("venv/bin/python")
	if len(b.Needs) != 1 || len(b.Outside) != 1 || b.Outside[0] != "/bin/sh" {
		t.Fatal(b.Needs, b.Outside)
	}
	base := b.Needs[0].There
	got := r.do(b.There, "cat pyvenv.cfg; realpath -e bin/python")
	if got != "home = "+base+"/bin\n"+base+"/bin/python\n" {
		t.Error(got)
	}
}

func TestABundleKnowsWhatItAsksOfAMachine(t *testing.T) {
	r := newTrial(t, "mkdir -p sw/{bin,lib}; cp /bin/ls sw/bin")
	if machine, glibc, name := r.mustCarry("sw/bin/ls").Demands(); machine == 0 || glibc < 3 || name != "bin/ls" {
		t.Error(machine, glibc, name)
	}
}

func TestOnlyTheUsersOwnFilesAreSearchedForSecrets(t *testing.T) {
	r := newTrial(t,
		environment+`mkdir -p etc/conda/activate.d; echo 'export OMP_NUM_THREADS=1' >etc/conda/activate.d/a.sh
mkdir etc/conda/test-files; echo Signature: 8a477f597d28d172789f06886806bc55 >CACHEDIR.TAG
echo 'export WANDB_API_KEY=made-up-8f3a2c91d7' | tee {lib,etc/conda/test-files}/test.sh >etc/conda/activate.d/b.sh`)
	b := r.mustCarry("env")
	if got := b.Credentials(); len(got) != 1 || got[0] != b.Home+"/etc/conda/activate.d/b.sh" {
		t.Error(got)
	}
}

func TestAnInstallationThatLooksForItsDataByACompiledPathIsFixed(t *testing.T) {
	r := newTrial(t, `for data in tables locale; do
  mkdir -p $data/{bin,lib,share/$data}; { cat /bin/ls; printf '\0%s\0x' $HOME/$data/share/$data; } >$data/bin/ls
done`)
	if name, data := r.mustCarry("tables/bin/ls").Fixed(); name != "bin/ls" || data != r.home+"/tables/share/tables" {
		t.Error(name, data)
	}
	if name, _ := r.mustCarry("locale/bin/ls").Fixed(); name != "" {
		t.Error("translations hold back", name)
	}
}

func TestOnlyAPackageManagersCommandCountsAsInstalling(t *testing.T) {
	for code, want := range map[string]bool{
		"python -m pip -q install x": true, `run(["pip3", "install", name])`: true, "uv sync --frozen": true,
		"conda activate x; install -d out; sync": false, "conda() {\ncase $1 in\n  install|update) ;;": false,
	} {
		j := Job{Names: func(string) bool { return true }, Code: func() string { return code }}
		if j.Installs() != want {
			t.Errorf("%q installs: %v", code, !want)
		}
	}
}
