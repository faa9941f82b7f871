package stage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// questions is the footprint's Peer. After a failure to ask, its answers mean nothing.
type questions struct {
	Entry
	ctx     context.Context
	spool   string
	login   []string
	failure error
}

// ask may give the answer that a job submitted just before got.
func (q *questions) ask(key string, ask func() (string, error)) string {
	if q.failure != nil {
		return ""
	}
	answer, err := q.checks.recall(q.ctx, key, q.record.SubmittedAt, ask)
	q.failure = err
	return answer
}

func (q *questions) Has(there string) bool {
	has, err := q.has(q.ctx, there)
	q.failure = cmp.Or(q.failure, err)
	return has
}

func (q *questions) IsShared(folder placement.Prefix) bool {
	shared, err := q.isShared(q.ctx, folder, q.record.SubmittedAt)
	q.failure = cmp.Or(q.failure, err)
	return shared
}

func (q *questions) IsSame(folder placement.Folder) bool {
	return q.ask(sameKey(folder), func() (string, error) {
		peer, err := q.peer(q.all.ctx, placement.Placement{Spool: q.spool}, false)
		if err != nil {
			return "", err
		}
		same, err := q.all.mirrors.IsSame(q.all.ctx, peer, folder)
		if !same {
			return "", err
		}
		return "same", err
	}) != ""
}

func sameKey(folder placement.Folder) string { return fmt.Sprint("same ", folder.Prefix, folder.Scope) }

// findStore takes the spool, a path, and whether that is to become the entrance of a project if it is free. Its answer
// is the same before and after the folders are made. Programs see the tree with its links resolved, and so must
// jobrace.
const findStore = `spool=$(realpath -m -- %s) place=%s
is_ours() { [[ $(realpath -m -- "$1") == */trees/*-????????/* ]]; }
[[ -d $place || %t == false ]] || place=$(dirname -- "$place")
while is_ours "$place"; do place=$(dirname -- "$place"); done
place=$(realpath -m -- "$place") at=$place
until [[ -d $at ]]; do at=$(dirname -- "$at"); done
store=$place/.jobrace
[[ -O $place || ! -e $place ]] || store+=-$UID
if [[ ! -w $at || $at == / || $at/ == "$(realpath ~)"/* || -L $store || -e $store && ! -O $store ]]; then
  printf %%s "$spool"
else
  printf %%s "$store"
fi`

func (q *questions) Store(there string, isProject bool) string {
	if !path.IsAbs(there) {
		there = "/"
	}
	script := fmt.Sprintf(findStore, shell.Quote(q.spool), shell.Quote(there), isProject)
	store, err := q.Fact(q.ctx, script, script)
	if err == nil && !strings.HasPrefix(store, "/") {
		err = fmt.Errorf("looking for a place beside %s gave %q", there, store)
	}
	q.failure = cmp.Or(q.failure, err)
	return store
}

// has reports whether the user can reach a path there. It may give the answer that a job submitted just before got.
func (e Entry) has(ctx context.Context, there string) (bool, error) {
	found, err := e.checks.recall(ctx, "path "+there, e.record.SubmittedAt, func() (string, error) {
		present, err := e.lookups.Call(e.all.ctx, there)
		if present[there] {
			return "present", err
		}
		return "", err
	})
	return found != "", err
}

// lookUp reports which of the paths the user can reach there.
func (c *Cluster) lookUp(ctx context.Context, names []string) (map[string]bool, error) {
	script := "for name in " + shell.Join(names...) +
		`; do [[ ! -r $name && ! -x $name ]] || printf '%s\0' "$name"; done`
	return c.listed(ctx, script)
}

// listed returns the names that a script prints, each of which ends in NUL.
func (c *Cluster) listed(ctx context.Context, script string) (map[string]bool, error) {
	output, err := remote.Output(ctx, c.Site, remote.Command{Script: script})
	present := map[string]bool{}
	for name := range strings.SplitSeq(string(output), "\x00") {
		present[name] = true
	}
	return present, err
}
