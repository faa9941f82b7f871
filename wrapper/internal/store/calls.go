package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/pause"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/race"
)

// A Call is the folder in which a command that a job on a peer has asked for is run once. The links taken and status
// stay for as long as the race does. Its files are in work, until the job has its answer.
type Call struct{ Dir string }

const callPrefix = "call."

// Call returns the one of that name, whether or not it exists.
func (r Race) Call(name string) Call { return Call{r.file(callPrefix + name)} }

// LastCall returns when a command of the race's job was last taken, or last ended.
func (r Race) LastCall() time.Time { return written(r.file("called")) }

// File returns the path of one of its files.
func (c Call) File(name string) string { return filepath.Join(c.Dir, "work", name) }

// Make does not bring a race back that has been removed.
func (c Call) Make() error {
	for _, folder := range []string{c.Dir, c.File(""), c.File("script")} {
		if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	atomicfile.Sync(filepath.Dir(c.Dir))
	return nil
}

// Take reports whether this process is the one to run the command. If so it gives signs of life until ctx ends.
func (c Call) Take(ctx context.Context) (bool, error) {
	token := NewToken()
	if taker, err := atomicfile.Decide(filepath.Join(c.Dir, "taken"), token); taker != token {
		return false, err
	}
	c.noteCalled()
	go func() {
		for pause.For(ctx, submissionBeat) {
			_ = os.Chtimes(c.Dir, time.Now(), time.Now())
		}
	}()
	return true, nil
}

func (c Call) noteCalled() {
	_ = os.WriteFile(filepath.Join(c.Dir, "..", "called"), []byte{'\n'}, 0o600)
}

// CutOff is the status of a command whose end nobody has seen.
const CutOff = -1

// End records the command's status, unless it has one.
func (c Call) End(status int) error {
	c.noteCalled()
	_, err := atomicfile.Decide(filepath.Join(c.Dir, "status"), strconv.Itoa(status))
	return err
}

// Beat differs after each sign of life.
func (c Call) Beat() time.Time { return written(c.Dir) }

// Facts says whether it is taken, and done.
func (c Call) Facts() (facts race.CallFacts) {
	if atomicfile.Revalidate(c.Dir) != nil {
		facts.Taken = !written(filepath.Join(c.Dir, "taken")).IsZero()
		facts.Done = !written(filepath.Join(c.Dir, "status")).IsZero()
	}
	return facts
}

// Refuse gives the call an answer in place of running its command, unless it has been taken.
func (c Call) Refuse(answer gate.Answer) error {
	if err := c.Make(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if isOurs, err := c.Take(ctx); !isOurs {
		return err
	}
	return errors.Join(atomicfile.Write(c.File("stderr"), answer.Stderr), c.End(answer.Status))
}

// Result returns what the command has given. The status of one that goes on is 0.
func (c Call) Result() (answer gate.Answer, err error) {
	const largest = 64 << 20
	status, err := os.Readlink(filepath.Join(c.Dir, "status"))
	if errors.Is(err, fs.ErrNotExist) {
		status, err = "0", nil
	}
	if err != nil {
		return answer, err
	}
	answer.Stdout, answer.Stderr = smallfile.Head(c.File("stdout"), largest), smallfile.Head(c.File("stderr"), largest)
	answer.Status, err = strconv.Atoi(status)
	return answer, err
}

// Clear drops the script, variables and output of a command that is done.
func (c Call) Clear() {
	if c.Facts().Done {
		_ = os.RemoveAll(c.File(""))
	}
}

// ClearCalls is Clear for all of a job that has ended. An agent may have died just before it.
func (r Race) ClearCalls() {
	all, _ := names(r.file(""))
	for _, entry := range all {
		if name, isCall := strings.CutPrefix(entry, callPrefix); isCall {
			r.Call(name).Clear()
		}
	}
}
