// Package repository abridges a git repository, so that a job on a peer can ask git which code it runs.
//
// The user's repository is only asked for its settings and refs. Everything else is done in a draft: a git folder
// with a copy of the index and only harmless settings, which borrows the objects. So git has nowhere else to write,
// and knows of no program to run.
package repository

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Root returns the top of the work tree that holds dir. Like git it follows links first.
func Root(dir string) (string, bool) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for dir = filepath.Clean(dir); !isRoot(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
	return dir, true
}

func isRoot(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

// turns holds a channel of one place for each abridged folder.
var turns sync.Map

// Abridge makes or updates the folder to, which serves as .git in a copy of the work tree at root. It leaves alone
// the files in it that are right already. The copy should keep the times of its files, to the second.
//
// travels says whether a name in the work tree is copied. It is also asked about untracked files and folders, and
// about deleted files, for which it says whether they would be.
//
// After an error that is Gaps the folder is whole, and only some commands would answer differently.
// After any other it must not be used. Hinders says whether either matters to a job.
func Abridge(ctx context.Context, root, to string, travels func(name string) bool) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	stored, _ := turns.LoadOrStore(to, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	gaps, err := abridge(ctx, root, to, travels)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("the git repository in %s cannot be copied: %w", root, err)
	case len(gaps) > 0:
		return gaps
	}
	return nil
}

func abridge(ctx context.Context, root, to string, travels func(string) bool) (Gaps, error) {
	from, err := readSource(ctx, root)
	if err != nil {
		return nil, err
	}
	d, err := newDraft(from, to)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(d.dir)
	tree, err := d.readWorkTree(ctx, travels)
	if err != nil {
		return nil, err
	}
	if err := d.addHistory(ctx); err != nil {
		return nil, err
	}
	if err := d.addBlobs(ctx, tree.blobs); err != nil {
		return nil, err
	}
	if err := d.addIndex(ctx, tree); err != nil {
		return nil, err
	}
	gaps := slices.Concat(tree.gaps, from.gaps())
	for _, part := range d.contents.Parts {
		gaps = append(gaps, part.Gaps...)
	}
	return gaps, d.publish(tree.nested)
}

// Nested returns the submodules and untracked clones that travel with the work tree that was last abridged into
// the folder, by their names in it. Each needs an abridged folder of its own: without one, git in it would answer
// for the outer repository, and the outer one would not see that it has changed.
func Nested(to string) []string { return readContents(to).Nested }

// A Gap is a cause for which some commands would not answer as at home.
type Gap struct {
	Affects Topic
	Cause   string
}

// Gaps is the error of an abridged folder that can be used all the same.
type Gaps []Gap

func (g Gaps) Error() string { return "git would answer differently there, since " + g[0].Cause }

// add keeps only the first cause of each kind.
func (g *Gaps) add(affects Topic, format string, args ...any) {
	for _, gap := range *g {
		affects &^= gap.Affects
	}
	if affects != 0 {
		*g = append(*g, Gap{affects, fmt.Sprintf(format, args...)})
	}
}

// Hinders returns what in an error of Abridge matters to a job with this code, or nil.
func Hinders(err error, code string) error {
	if err == nil {
		return nil
	}
	var asked Topic
	for _, c := range commands(code) {
		asked |= c.topics()
	}
	gaps, isGaps := errors.AsType[Gaps](err)
	if !isGaps && asked != 0 {
		return err
	}
	for _, gap := range gaps {
		if gap.Affects&asked != 0 {
			return Gaps{gap}
		}
	}
	return nil
}
