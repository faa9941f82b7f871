package repository

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"jobrace/wrapper/internal/stage/secret"
)

// These bound how many commits back the history goes. The first is enough unless HEAD is far from a tag.
const (
	leastDepth = 1000
	mostDepth  = 64000
)

// A history is a set of commits and tags, each with the objects that it follows or names.
type history map[string][]string

// addHistory adds the refs, the newest commits, and the trees of HEAD alone.
func (d *draft) addHistory(ctx context.Context) error {
	s := d.from
	shallow, _ := os.ReadFile(d.path("shallow"))
	inputs := []any{s.head(), s.commit, s.refs, string(shallow), s.settings.matching(upstreamKeys)}
	return d.addPart(historyPart, inputs, func() (gaps Gaps, err error) {
		if s.commit == "" {
			return nil, d.addRefs(nil)
		}
		want := d.position(ctx)
		var h history
		for depth := leastDepth; ; depth *= 4 {
			if err := d.restrict(string(shallow), s.refs); err != nil {
				return nil, err
			}
			if h, err = d.newest(ctx, depth); err != nil {
				return nil, err
			}
			if !h.has(s.commit) {
				return nil, errors.New("the message of its last commit holds what looks like a secret")
			}
			if err := d.restrict(h.edge(), h.reaches(s.refs)); err != nil {
				return nil, err
			}
			if d.position(ctx) == want {
				break
			}
			if depth >= mostDepth || len(h) < depth/2 {
				gaps.add(distances|lastCommit|narrative, "the history back to the last tag or the upstream branch "+
					"is too long, or has what looks like a secret in a message")
				break
			}
		}
		trees, err := d.trees(ctx)
		if h.edge() != "" {
			d.made = append(d.made, "shallow")
		}
		return gaps, errors.Join(err, d.addPack(ctx, slices.AppendSeq(trees, maps.Keys(h))), d.addRefs(h))
	})
}

// restrict makes git in the draft see only these refs, and no commit beyond the edge.
func (d *draft) restrict(edge string, refs []ref) error {
	return errors.Join(d.write("shallow", edge), d.write("packed-refs", packed(refs)))
}

// position returns all that git says of HEAD that depends on history. A failure is an answer too.
func (d *draft) position(ctx context.Context) (answers string) {
	for _, command := range []string{
		"describe --always --long --abbrev=40", "describe --always --long --abbrev=40 --tags",
		"rev-list --parents -1 HEAD --", "rev-list --count --left-right HEAD...@{upstream} --",
	} {
		output, _ := d.run(ctx, strings.Fields(command)...)
		answers += output + "\x00"
	}
	return answers
}

// newest returns the last commits of HEAD and of the whole repository, and what each ref names.
// It leaves out those whose message holds a secret.
func (d *draft) newest(ctx context.Context, depth int) (history, error) {
	var ids []string
	for _, start := range []string{"HEAD", "--all"} {
		output, err := d.run(ctx, "rev-list", "--parents", "--max-count="+strconv.Itoa(depth), start, "--")
		if err != nil {
			return nil, err
		}
		ids = append(ids, strings.Fields(output)...)
	}
	for _, r := range d.from.refs {
		// Asking for the kind keeps a tag of a blob from bringing the blob along.
		ids = append(ids, r.id+"^{commit}", r.id+"^{tag}")
	}
	slices.Sort(ids)
	found, err := d.objects(ctx, slices.Compact(ids))
	h := history{}
	for _, o := range found {
		header, message, _ := strings.Cut(o.content, "\n\n")
		if secret.InCode(message) {
			continue
		}
		h[o.id] = nil
		for line := range strings.SplitSeq(header, "\n") {
			if key, id, _ := strings.Cut(line, " "); key == "parent" || key == "object" {
				h[o.id] = append(h[o.id], id)
			}
		}
	}
	// A tag is of no use without what it names, which may be another tag.
	for before := 0; before != len(h); {
		before = len(h)
		for _, o := range found {
			if o.kind == "tag" && h.isCut(o.id) {
				delete(h, o.id)
			}
		}
	}
	return h, err
}

func (h history) has(id string) bool {
	_, found := h[id]
	return found
}

func (h history) isCut(id string) bool {
	return slices.ContainsFunc(h[id], func(next string) bool { return !h.has(next) })
}

// edge returns the file that tells git where the history ends.
func (h history) edge() string {
	cut := slices.DeleteFunc(slices.Sorted(maps.Keys(h)), func(id string) bool { return !h.isCut(id) })
	return terminated(cut, "\n")
}

func (h history) reaches(refs []ref) []ref {
	return slices.DeleteFunc(slices.Clone(refs), func(r ref) bool { return !h.has(r.id) })
}

func (d *draft) trees(ctx context.Context) ([]string, error) {
	output, err := d.run(ctx, "rev-list", "--objects", "--no-object-names", "--filter=blob:none",
		"--missing=allow-any", d.from.commit+"^{tree}", "--")
	return strings.Fields(output), err
}

func (d *draft) addRefs(h history) error {
	refs := h.reaches(d.from.refs)
	err := d.add("packed-refs", packed(refs))
	for _, r := range refs {
		if r.target != "" {
			err = errors.Join(err, d.add(r.name, "ref: "+r.target+"\n"))
		}
	}
	return err
}

func packed(refs []ref) string {
	var text strings.Builder
	for _, r := range refs {
		if r.target == "" {
			text.WriteString(r.id + " " + r.name + "\n")
		}
	}
	return text.String()
}
