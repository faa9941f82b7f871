// Package forward runs a shim at home for a job on a peer. The agent calls Start, which leaves a keeper that outlives
// it. The keeper runs the shim once, and records how that ended.
package forward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

const (
	// Keeper is the first argument of machine.RemoteCommand for Keep.
	Keeper = "keeper"
	// variable holds the Origin, in JSON.
	variable = "JOBRACE_ORIGIN"
	// queryPatience ends a query that repeats for ever.
	queryPatience = 10 * time.Minute
)

// An Origin is what a shim is told of the job for which it runs.
type Origin struct {
	Call store.Call
	// Parent is that job's name at home.
	Parent string
	// Submits is unset for a command that only lists or changes jobs. After is what a new job must wait for.
	Submits bool
	After   After
	Umask   uint32
	Limits  []job.Limit
	// Env is the caller's environment. It is partly a peer's work, so no process on this machine runs with it.
	Env []string `json:"-"`
}

// After is how long a new job waits for the one that has submitted it, besides its own dependencies.
type After string

// The waits.
const (
	AtOnce After = ""
	// AfterWord lasts until the agent has seen that the parent goes on, or else until its files are home.
	AfterWord After = "word"
	// AfterEnd lasts until the parent has ended and its files are home.
	AfterEnd After = "end"
)

// A Reading is what a front end makes of a call's arguments.
type Reading struct {
	Args []string
	// Submits is as in Origin. Lasts says that the command may go on for long, as for the end of the new job.
	Submits, Lasts bool
	// CanWait says that the new job can be given a wait for its parent, and Follows that it waits for its end already.
	CanWait, Follows bool
	// Settings are the caller's variables that stand for the command's options.
	Settings []string
	// OwnScript is what the scheduler calls its copy of a job's script.
	OwnScript string
	// Succeeded reports whether a submission's output shows that the job is queued.
	Succeeded func(stdout []byte) bool
}

// Start leaves a keeper for the shim of that name, with the environment env. It is safe to repeat.
// gone is closed when that keeper has exited.
func Start(origin Origin, dir string, env []string, name string, args []string) (gone chan struct{}, err error) {
	encoded, err := json.Marshal(origin)
	if err == nil {
		err = atomicfile.Write(origin.Call.File("environ"), []byte(strings.Join(origin.Env, "\x00")))
	}
	keeper, notFound := machine.Remote(append([]string{Keeper, name}, args...)...)
	if err = errors.Join(err, notFound); err != nil {
		return nil, err
	}
	keeper.Dir, keeper.Env = dir, slices.Concat(env, []string{variable + "=" + string(encoded)})
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	gone = make(chan struct{})
	go func() {
		defer close(gone)
		_ = keeper.Wait()
	}()
	return gone, nil
}

// Keep runs the shim that args name, unless another keeper has taken the call.
func Keep(args []string) int {
	var origin Origin
	if err := json.Unmarshal([]byte(os.Getenv(variable)), &origin); err != nil {
		return ui.Fail(fmt.Errorf("only the agent starts a keeper: %w", err))
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if !origin.Submits {
		ctx, stop = context.WithTimeout(ctx, queryPatience)
		defer stop()
	}
	if isOurs, err := origin.Call.Take(ctx); !isOurs {
		return ui.Status(0, err)
	}
	return ui.Status(0, origin.Call.End(run(ctx, origin.Call, args)))
}

func run(ctx context.Context, call store.Call, args []string) (status int) {
	stdout, outErr := os.OpenFile(call.File("stdout"), os.O_WRONLY|os.O_CREATE, 0o600)
	stderr, errErr := os.OpenFile(call.File("stderr"), os.O_WRONLY|os.O_CREATE, 0o600)
	program, err := tree.Find(tree.ShimName)
	if err = errors.Join(err, outErr, errErr); err == nil {
		shim := exec.CommandContext(ctx, program)
		shim.Args, shim.Stdout, shim.Stderr = args, stdout, stderr
		if err = shim.Run(); shim.ProcessState != nil {
			// That is store.CutOff after a signal.
			return shim.ProcessState.ExitCode()
		}
	}
	fmt.Fprintf(stderr, "%s: error: jobrace cannot run it at home: %v\n", args[0], err)
	return 1
}

// Received returns the origin of this shim, or nil if a user has run it. No process that it starts has one.
func Received() (*Origin, error) {
	encoded, isSet := os.LookupEnv(variable)
	if !isSet {
		return nil, nil
	}
	origin := &Origin{}
	if err := errors.Join(json.Unmarshal([]byte(encoded), origin), os.Unsetenv(variable)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", variable, err)
	}
	environ, err := os.ReadFile(origin.Call.File("environ"))
	origin.Env = split.At(string(environ), "\x00")
	return origin, err
}
