package repository

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A source is what the user's repository says of itself.
type source struct {
	root string
	// dir belongs to the work tree, and common to all of the repository's work trees.
	dir, common string
	settings    settings
	refs        []ref
	// branch is a full name, or empty if HEAD is detached. commit and short are empty if it is unborn.
	branch, commit, short string
	hasNotes              bool
}

type ref struct {
	name, id string
	// target is the ref that a symbolic one stands for.
	target string
}

func readSource(ctx context.Context, root string) (source, error) {
	s, g := source{root: root}, gitAt(root)
	output, err := g.run(ctx, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir", "-q", "--short", "HEAD")
	if err != nil && !errors.Is(err, errNo) {
		return s, err
	}
	lines := strings.Split(output, "\n")
	if len(lines) < 4 || !isSame(lines[0], root) {
		return s, fmt.Errorf("its work tree is %q", lines[0])
	}
	s.root = lines[0]
	s.dir, s.common, s.short = s.absolute(lines[1]), s.absolute(lines[2]), lines[3]
	if s.settings, err = readSettings(ctx, g); err != nil {
		return s, err
	}
	if s.settings.isOn("index.sparse") {
		// To read one in full, git touches the repository's trees.
		return s, errors.New("it has a sparse index, which `git sparse-checkout reapply --no-sparse-index` turns off")
	}
	if err := s.readRefs(ctx, g); err != nil {
		return s, err
	}
	switch {
	case s.short == "":
		output, err = g.run(ctx, "symbolic-ref", "HEAD")
		s.branch = strings.TrimSpace(output)
	case s.branch == "":
		output, err = g.run(ctx, "rev-parse", "--verify", "HEAD")
		s.commit = strings.TrimSpace(output)
	}
	return s, err
}

func (s *source) readRefs(ctx context.Context, g git) error {
	output, err := g.run(ctx, "for-each-ref", "--format=%(refname):%(objectname):%(symref):%(HEAD)",
		"refs/heads", "refs/remotes", "refs/tags", "refs/replace", "refs/notes/commits")
	if err != nil {
		return err
	}
	isRewritten := exists(filepath.Join(s.common, "info/grafts"))
	for _, line := range records(output, "\n") {
		fields := strings.Split(line, ":")
		r := ref{name: fields[0], id: fields[1], target: fields[2]}
		if fields[3] == "*" {
			s.branch, s.commit = r.name, r.id
		}
		switch {
		case strings.HasPrefix(r.name, "refs/replace/"):
			isRewritten = true
		case strings.HasPrefix(r.name, "refs/notes/"):
			s.hasNotes = true
		default:
			s.refs = append(s.refs, r)
		}
	}
	if isRewritten {
		return errors.New("it has grafts or replaced objects")
	}
	return nil
}

func (s source) absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.root, name)
}

// head returns the content of the file HEAD.
func (s source) head() string {
	if s.branch != "" {
		return "ref: " + s.branch + "\n"
	}
	return s.commit + "\n"
}

func (s source) gaps() (gaps Gaps) {
	if s.hasNotes {
		gaps.add(lastCommit, "the repository's notes stay home")
	}
	if s.settings.isOn("log.showsignature") {
		gaps.add(lastCommit, "log.showSignature needs keys that stay home")
	}
	if s.settings.get("diff.external") != "" || s.settings.get("diff.orderfile") != "" {
		gaps.add(patches, "diff.external and diff.orderFile stay home")
	}
	isUnderWay := func(name string) bool { return exists(filepath.Join(s.dir, name)) }
	operations := strings.Fields("MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG rebase-merge rebase-apply")
	if s.branch == "" || s.settings.isOn("core.sparsecheckout") || slices.ContainsFunc(operations, isUnderWay) {
		gaps.add(narrative, "only `git status --short` and `--porcelain` are the same for a detached HEAD, "+
			"a sparse checkout or an unfinished merge")
	}
	return gaps
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isSame(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}
