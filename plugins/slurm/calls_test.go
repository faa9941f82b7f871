package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
)

// runWithHome is runSibling, with an agent that answers every call once the job has made the file go.
func runWithHome(t *testing.T, body string) (output string, calls []gate.Call) {
	t.Helper()
	folder, runner := filepath.Join(t.TempDir(), "attempt"), remote.NewLocalPool(os.Environ())
	defer runner.Close()
	ctx, stop := context.WithCancel(t.Context())
	var agent sync.WaitGroup
	agent.Go(func() {
		for pause.For(ctx, 20*time.Millisecond) {
			if _, err := os.Stat(filepath.Join(folder, "go")); err != nil {
				continue
			}
			names, _ := gate.OpenCalls(ctx, runner, folder)
			for _, name := range names {
				call, err := gate.ReadCall(ctx, runner, folder, name)
				answer := gate.Answer{Stdout: []byte("home\n")}
				if call.Command == "sbatch" {
					answer.Stdout = fmt.Appendf(nil, "%d\n", 50000+len(calls))
				}
				if slices.Contains(call.Args, "--bad") {
					answer = gate.Answer{Stderr: []byte("refused\n"), Status: 3}
				}
				if calls = append(calls, call); err == nil {
					err = gate.AnswerCall(context.WithoutCancel(ctx), runner, folder, name, answer)
				}
				if err != nil {
					t.Error(err)
				}
			}
		}
	})
	output = runSiblingIn(t, folder, "1000", body)
	stop()
	agent.Wait()
	return output, calls
}

func TestSbatchSendsItsScriptHome(t *testing.T) {
	cases := [][2]string{
		{"sbatch $0 a", "itself 0"},
		{"sbatch -QJ s -t5 --time 1 --part s --exclusive -k --hold -- s s", `file 11 "text\n"`},
		{"sbatch -n 1 : --race s --site value s", `file 7 "text\n"`},
		{"sbatch <(echo piped)", `written 0 "piped\n"`},
		{"sbatch --wait -J s <s", `input 3 "text\n"`},
		{"sbatch --wrap s <s", ` 0 ""`},
		{"sbatch --version <s", ` 0 ""`},
		{"sbatch missing s", ` 0 ""`},
		{"/opt/none/bin/sbatch s", `file 0 "text\n"`},
	}
	body := "touch go; echo text >s; touch -d yesterday s\n"
	for _, c := range cases {
		body += c[0] + "\n"
	}
	output, calls := runWithHome(t, body)
	if len(calls) != len(cases) {
		t.Fatalf("%d calls came home; the job printed %q", len(calls), output)
	}
	for i, call := range calls {
		if got := fmt.Sprintf("%s %d %q", call.Source, call.At, call.Script); !strings.HasPrefix(got, cases[i][1]) {
			t.Errorf("%s gives %s, want %s", cases[i][0], got, cases[i][1])
		}
	}
}

func TestACallKeepsItsWordsVariablesAndStatus(t *testing.T) {
	output, calls := runWithHome(t, `touch go; umask 027; mkdir 'a b'; cd 'a b'
X=$'1,\n2' sbatch --bad --wrap '' $'\xff\n' 2>err; echo $? $(<err); ls ../calls`)
	if output != "3 refused\n" || len(calls) != 1 {
		t.Fatalf("the job printed %q, and made %d calls", output, len(calls))
	}
	c := calls[0]
	if !slices.Equal(c.Args, []string{"--bad", "--wrap", "", "\xff\n"}) || c.Umask != 0o27 ||
		filepath.Base(c.Dirs[0]) != "a b" || !slices.Contains(c.Env, "X=1,\n2") ||
		!slices.Contains(c.StartEnv, "name=n") || !slices.Contains(c.Env, "name=n") {
		t.Errorf("the call is %+v", c)
	}
}

func TestNoIDOfHomeReachesThePeersScheduler(t *testing.T) {
	output, _ := runWithHome(t, `touch go
squeue -j 1000; sacct -j 1000 -S 2030-01-01; scontrol show node 7; scancel 50000
squeue -j 999; scancel 1000,999; scontrol hold 999; scancel -n a`)
	want := "(50000) -j 50000\n(50000) -j 50000 -S 2030-01-01\n(50000) show node 7\n(50000) 50000\n" +
		"home\nhome\nhome\nhome\n"
	if output != want {
		t.Errorf("the job printed %q, want %q", output, want)
	}
	// The child has the id that the job itself has on the peer.
	output, _ = runWithHome(t, `touch go
sbatch --wrap a; scancel 50000; sacct -j50000; squeue --me; sstat -j 50000; scancel -s 10 1000`)
	want = "50000\nhome\nhome\nhome\n" +
		"sstat: error: jobrace runs this job away from home, where the job that it names is\n" +
		"(50000) -s 10 50000\n"
	if output != want {
		t.Errorf("the job printed %q, want %q", output, want)
	}
}

func TestAnSbatchThatIsKilledAndCalledAgainSubmitsOnce(t *testing.T) {
	output, calls := runWithHome(t, `submit() { sbatch --wrap a & }
submit; until [ -L called ]; do sleep 0.05; done; { kill -9 $!; wait; } 2>/dev/null; rm called
submit; until [ -L called ]; do sleep 0.05; done; touch go; wait
submit; wait`)
	if output != "50000\n50001\n" || len(calls) != 2 {
		t.Errorf("the job printed %q, and made %d calls", output, len(calls))
	}
}

func TestACallCountsOnlyFromAPrivateFolder(t *testing.T) {
	if output, calls := runWithHome(t, "touch go; chmod g+w .; sbatch --wrap a; echo $?"); calls != nil ||
		!strings.HasSuffix(output, "so home takes no command from there\n1\n") {
		t.Errorf("the job printed %q, and made %d calls", output, len(calls))
	}
	runner := remote.NewLocalPool(os.Environ())
	defer runner.Close()
	const leave = "sbatch --wrap a & until [ -L called ]; do sleep 0.05; done; kill -9 $!; mv calls/* calls/x\n"
	changes := map[string]error{
		":":                            nil,
		"chmod o+w .":                  gate.ErrNotPrivate,
		"chmod g+w calls":              gate.ErrNotPrivate,
		"chmod g+w calls/x":            gate.ErrNotPrivate,
		"mv calls c; ln -s c calls":    gate.ErrNotPrivate,
		"sed -i 1s/^/b/ calls/x/req*":  gate.ErrNotPrivate,
		"rm start-env":                 gate.ErrBadCall,
		"truncate -s 20 calls/x/req*":  gate.ErrBadCall,
		"truncate -s 65M calls/x/scr*": gate.ErrBadCall,
	}
	if os.Getuid() == 0 {
		changes["chown 1 calls/x/request"], changes["chown 1 calls"] = gate.ErrNotPrivate, gate.ErrNotPrivate
	}
	for change, want := range changes {
		folder := filepath.Join(t.TempDir(), "attempt")
		runSiblingIn(t, folder, "1000", leave+change)
		if _, err := gate.ReadCall(t.Context(), runner, folder, "x"); !errors.Is(err, want) {
			t.Errorf("after %s the error is %v, want %v", change, err, want)
		}
	}
}
