package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A git runs commands in one repository.
type git struct {
	workTree string
	env      []string
}

// gitAt returns the git that the user has in a work tree, except that it fetches nothing for a partial clone.
func gitAt(root string) git {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_") && !strings.HasPrefix(pair, "GIT_CONFIG_")
	})
	return git{root, append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")}
}

// gitIn returns a git that reads no settings but those in dir.
func gitIn(dir, root string) git {
	g := gitAt(root)
	g.env = slices.DeleteFunc(g.env, func(pair string) bool { return strings.HasPrefix(pair, "GIT_") })
	g.env = append(g.env, "GIT_DIR="+dir, "GIT_WORK_TREE="+root,
		"GIT_CONFIG_NOSYSTEM=1", "HOME="+dir, "XDG_CONFIG_HOME="+dir)
	return g
}

// errNo is the failure of a command that has nothing to complain of, and so answers no.
var errNo = errors.New("git failed without a message")

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

// feed returns the output also if the command fails.
func (g git) feed(ctx context.Context, input string, args ...string) (string, error) {
	var output strings.Builder
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = g.workTree, g.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &complaint
	err := cmd.Run()
	if first, _, _ := strings.Cut(complaint.String(), "\n"); err != nil && first != "" {
		err = fmt.Errorf("git %s: %s", args[0], strings.TrimPrefix(first, "fatal: "))
	} else if err != nil && cmd.ProcessState.ExitCode() == 1 {
		err = errNo
	}
	return output.String(), err
}

// records splits output in which each record ends with the terminator.
func records(output, terminator string) []string {
	all := strings.Split(output, terminator)
	return all[:len(all)-1]
}

// terminated is the reverse of records.
func terminated(all []string, terminator string) string {
	return strings.Join(append(slices.Clip(all), ""), terminator)
}

// An object is a commit, tag or blob.
type object struct{ id, kind, content string }

// objects returns those of the objects that exist.
func (g git) objects(ctx context.Context, ids []string) ([]object, error) {
	output, err := g.feed(ctx, terminated(ids, "\n"), "cat-file", "--batch")
	var found []object
	for err == nil && output != "" {
		var header string
		var o object
		var size int
		header, output, _ = strings.Cut(output, "\n")
		if n, _ := fmt.Sscan(header, &o.id, &o.kind, &size); n == 3 && size < len(output) {
			o.content, output = output[:size], output[size+1:]
			found = append(found, o)
		}
	}
	return found, err
}
