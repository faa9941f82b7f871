package repository

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"jobrace/wrapper/internal/stage/secret"
)

// These bound the versions of changed files, and those of unchanged ones, in bytes before compression.
const (
	maxChanged   = 64 << 20
	maxUnchanged = 8 << 20
)

// A blob is a version of a file that travels.
type blob struct {
	id, name string
	// neededFor is empty for the version that an unchanged file has. Git reads that one only if the job edits
	// the file, or if the copy has another time.
	neededFor Topic
	size      int64
}

// addBlobs adds the versions that changed files had, unless they hold secrets, and the smallest unchanged files.
func (d *draft) addBlobs(ctx context.Context, blobs []blob) error {
	return d.addPart(blobsPart, []any{blobs}, func() (gaps Gaps, err error) {
		if err := d.measure(ctx, blobs); err != nil {
			return nil, err
		}
		slices.SortStableFunc(blobs, func(a, b blob) int { return cmp.Compare(a.size, b.size) })
		chosen := map[string]bool{}
		var changed []blob
		var changedSize, unchangedSize int64
		for _, b := range blobs {
			switch {
			case b.size < 0:
				gaps.add(b.neededFor, "the repository lacks the committed version of %s", b.name)
			case b.neededFor == 0:
				if unchangedSize += b.size; unchangedSize <= maxUnchanged {
					chosen[b.id] = true
				}
			case changedSize+b.size > maxChanged:
				gaps.add(b.neededFor, "files with uncommitted changes, such as %s, are over %d MiB",
					b.name, maxChanged>>20)
			default:
				changedSize += b.size
				changed = append(changed, b)
			}
		}
		private, err := d.withSecrets(ctx, changed)
		if err != nil {
			return nil, err
		}
		for _, b := range changed {
			if private[b.id] {
				gaps.add(b.neededFor, "the committed or staged version of %s holds what looks like a secret", b.name)
			} else {
				chosen[b.id] = true
			}
		}
		return gaps, d.addPack(ctx, slices.Collect(maps.Keys(chosen)))
	})
}

func idsOf(blobs []blob) []string {
	ids := make([]string, len(blobs))
	for i, b := range blobs {
		ids[i] = b.id
	}
	return ids
}

// measure fills in the sizes, with -1 for a blob that a partial clone lacks.
func (d *draft) measure(ctx context.Context, blobs []blob) error {
	output, err := d.feed(ctx, terminated(idsOf(blobs), "\n"), "cat-file", "--batch-check=%(objectsize) %(objecttype)")
	for i, line := range records(output, "\n") {
		if _, err := fmt.Sscanf(line, "%d blob", &blobs[i].size); err != nil {
			blobs[i].size = -1
		}
	}
	return err
}

// withSecrets returns the ids of the blobs that would stay home if they were files of their names.
func (d *draft) withSecrets(ctx context.Context, blobs []blob) (map[string]bool, error) {
	found, err := d.objects(ctx, idsOf(blobs))
	if err != nil || len(found) != len(blobs) {
		return nil, cmp.Or(err, fmt.Errorf("git found %d of %d objects", len(found), len(blobs)))
	}
	private := map[string]bool{}
	for i, b := range blobs {
		name := path.Join("judged", path.Base(b.name))
		if err := d.write(name, found[i].content); err != nil {
			return nil, err
		}
		private[b.id] = private[b.id] || secret.IsFile(d.path(name), b.size)
		if err := os.Remove(d.path(name)); err != nil {
			return nil, err
		}
	}
	return private, nil
}
