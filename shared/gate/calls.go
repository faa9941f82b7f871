package gate

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/shared/split"
)

// A Call is a scheduler's command that a running job wants carried out at home. Its paths are the peer's.
//
// The job makes a folder calls/NAME in its attempt's, renames the file request into it, and renews the link called.
// The agent makes a folder there with stdout, stderr and status, and then the link answer to it. The job removes
// calls/NAME once it has read those. A request is words that end in NUL: the fields of Call as far as Watches, the
// number of arguments, the arguments, and the variables.
type Call struct {
	// Attempt is the name of the folder for which the call was made.
	Attempt, Command string
	// Dirs are the working folder without links, and as the job knows it.
	Dirs  [2]string
	Umask uint32
	// Source says where Script comes from. For a file, At is its place in Args, and Path its name without links.
	Source Source
	At     int
	Path   string
	// Watches says that the job has submitted others, whose files it may read once it has the answer.
	Watches bool

	Args   []string
	Script []byte
	// Env holds the caller's variables, and StartEnv those with which the job's script began.
	Env, StartEnv []string
}

// A Source is where a call's script comes from. It is empty for a call that brings none.
type Source string

// The sources.
const (
	// FromFile is a file that is older than the job, and FromNewFile one that it may have written.
	FromFile    Source = "file"
	FromNewFile Source = "written"
	FromInput   Source = "input"
	// FromItself is the scheduler's copy of the calling job's script, which is its $0.
	FromItself Source = "itself"
)

// An Answer is what the command gave at home.
type Answer struct {
	Stdout, Stderr []byte
	Status         int
}

var (
	// ErrCallGone says that a call has been answered, or that nobody waits for it.
	ErrCallGone = errors.New("the call is gone")
	// ErrBadCall marks a request that makes no sense.
	ErrBadCall = errors.New("the request is damaged")
	// ErrNotPrivate says that a call may be someone else's work.
	ErrNotPrivate = errors.New("others can write in the attempt's folder, so no call from there is taken")
)

const statusNotPrivate = 45

// enterPrivate takes a folder, and then names in it. Each is judged from the inside, where no rename above can
// replace it, and nobody else can change what a private folder holds.
const enterPrivate = `for name; do
  [[ $name == /* || ! -L $name ]] || exit 45
  cd -P -- "$name" 2>/dev/null || exit 44
  [[ $(find . -maxdepth 0 -uid "$UID" ! -perm /022) ]] || exit 45
done
`

func inPrivate(ctx context.Context, runner remote.Runner, command remote.Command, names ...string) ([]byte, error) {
	command.Script = "set -- " + shell.Join(names...) + "\n" + enterPrivate + command.Script
	output, err := remote.Output(ctx, runner, command)
	switch remote.Failure(err).Status {
	case statusNoFolder:
		err = ErrCallGone
	case statusNotPrivate:
		err = ErrNotPrivate
	}
	return output, err
}

// callName matches what may go into a path at home.
var callName = regexp.MustCompile(`^[A-Za-z0-9]{1,32}$`)

// OpenCalls names the calls of an attempt's job that have no answer.
func OpenCalls(ctx context.Context, runner remote.Runner, folder string) ([]string, error) {
	const list = `for call in *; do
  : "$call"/*
  [[ ! -f $call/request || -L $call/answer ]] || printf '%s\0' "$call"
done`
	listing, err := inPrivate(ctx, runner, remote.Command{Script: list, Repeatable: true}, folder, "./calls")
	if errors.Is(err, ErrCallGone) {
		return nil, nil
	}
	isOdd := func(name string) bool { return !callName.MatchString(name) }
	return slices.DeleteFunc(split.At(string(listing), "\x00"), isOdd), err
}

// ReadCall returns one of them.
func ReadCall(ctx context.Context, runner remote.Runner, folder, name string) (Call, error) {
	const read = `[[ -f request && ! -L answer ]] || exit 44
[[ ! $(find . -mindepth 1 -maxdepth 1 ! -uid "$UID") ]] || exit 45
[[ -f script && -f ../../start-env && ! $(find request script -size +64M) ]] || exit 0
tar -cf - request script -C ../.. start-env`
	archive, err := inPrivate(ctx, runner, remote.Command{Script: read, Repeatable: true}, folder, "./calls", "./"+name)
	if err != nil {
		return Call{}, err
	}
	files := map[string][]byte{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if err != nil {
			break
		}
		files[header.Name], _ = io.ReadAll(reader)
	}
	call, isWhole := parseCall(string(files["request"]))
	switch {
	case len(files) == 0:
		return Call{}, fmt.Errorf("%w: a part of it is missing, or larger than 64 MiB", ErrBadCall)
	case !isWhole:
		return Call{}, ErrBadCall
	case call.Attempt != path.Base(folder):
		return Call{}, ErrNotPrivate
	}
	call.Script, call.StartEnv = files["script"], split.At(string(files["start-env"]), "\x00")
	return call, nil
}

func parseCall(request string) (c Call, isWhole bool) {
	const fields = 10
	request, isWhole = strings.CutSuffix(request, "\x00")
	f := strings.Split(request, "\x00")
	if !isWhole || len(f) < fields {
		return c, false
	}
	umask, umaskErr := strconv.ParseUint(f[4], 8, 9)
	at, atErr := strconv.ParseUint(f[6], 10, 31)
	count, countErr := strconv.ParseUint(f[9], 10, 31)
	if errors.Join(umaskErr, atErr, countErr) != nil || int(count) > len(f)-fields {
		return c, false
	}
	c = Call{
		Attempt: f[0], Command: f[1], Dirs: [2]string{f[2], f[3]}, Umask: uint32(umask),
		Source: Source(f[5]), At: int(at), Path: f[7], Watches: f[8] != "",
		Args: f[fields : fields+count : fields+count], Env: f[fields+count:],
	}
	isOperand := slices.Contains([]Source{FromFile, FromNewFile, FromItself}, c.Source)
	return c, c.Source == "" || c.Source == FromInput || isOperand && c.At < len(c.Args)
}

// AnswerCall is safe to repeat. The first answer stands.
func AnswerCall(ctx context.Context, runner remote.Runner, folder, name string, answer Answer) error {
	script := fmt.Sprintf(`umask 077; set -e
mkdir %[1]s; cat >%[1]s/both
head -c %[2]d %[1]s/both >%[1]s/stdout; tail -c +%[3]d %[1]s/both >%[1]s/stderr; echo %[4]d >%[1]s/status
[[ $(wc -c <%[1]s/both) == %[5]d ]]
ln -sT %[1]s answer 2>/dev/null || [[ -L answer || ! -e request ]]`, "answer."+rand.Text(),
		len(answer.Stdout), len(answer.Stdout)+1, answer.Status, len(answer.Stdout)+len(answer.Stderr))
	command := remote.Command{Script: script, Stdin: bytes.NewReader(slices.Concat(answer.Stdout, answer.Stderr))}
	if _, err := inPrivate(ctx, runner, command, folder, "./calls", "./"+name); !errors.Is(err, ErrCallGone) {
		return err
	}
	return nil
}
