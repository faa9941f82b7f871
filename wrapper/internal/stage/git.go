package stage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/footprint"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/repository"
	"jobrace/wrapper/internal/store"
)

// repositories holds the abridged git folders.
func (s *Stager) repositories() string { return filepath.Join(s.store.Dir, "repositories") }

func codeOf(j job.Job) string {
	var code strings.Builder
	for _, text := range jobcode.Texts(j) {
		code.WriteString(text.Content + "\n")
	}
	return code.String()
}

// addRepositories abridges the repository that the job works in, since libraries ask git without being told to.
// If the job's code names git, it adds those of the other folders that it enters. It reports whether there are any.
func (p *Plan) addRepositories(ctx context.Context) (added bool) {
	folders := []string{p.Footprint.Dir}
	for _, e := range p.Footprint.Named() {
		if e.Treatment == footprint.Mirrored && isFolder(e.Path) && p.code().Names("git") {
			folders = append(folders, e.Path)
		}
	}
	var roots []string
	for _, folder := range folders {
		root, found := repository.Root(folder)
		if found && !slices.Contains(roots, root) && p.Footprint.TakesRepository(root) {
			roots = append(roots, root)
		}
	}
	if roots == nil {
		return false
	}
	code := codeOf(p.wholeJob())
	object := func(root string, why any) {
		if name := filepath.Join(root, ".git"); !p.assumed(name) {
			p.doubts = append(p.doubts, refusal("%v; if the job does without that, `assume: [%s]`",
				why, federation.Quote(p.withTilde(name))))
		}
	}
	if command := repository.Beyond(code); command != "" {
		object(roots[0], "the job runs `"+command+"`, which needs more of the repository than travels")
	}
	for i := 0; i < len(roots); i++ {
		key := sha256.Sum256([]byte(p.Name + "\x00" + p.Footprint.Project + "\x00" + roots[i]))
		abridged := filepath.Join(p.all.repositories(), fmt.Sprintf("%.16x", key), "git")
		err := p.all.abridge(ctx, p.Place, roots[i], abridged)
		if why := repository.Hinders(err, code); why != nil {
			object(roots[i], why)
		}
		if _, isUsable := errors.AsType[repository.Gaps](err); err == nil || isUsable {
			p.Footprint.AddRepository(roots[i], abridged)
			for _, name := range repository.Nested(abridged) {
				roots = append(roots, filepath.Join(roots[i], name))
			}
			added = true
		}
	}
	return added
}

// abridgeAgain follows what has been committed or edited while the job waited.
func (c *Cluster) abridgeAgain(ctx context.Context, record store.Record, j job.Job, place placement.Placement) error {
	config, _ := record.Federation.Cluster(c.Name)
	for _, folder := range place.Folders {
		if folder.Repository == "" {
			continue
		}
		err := c.all.abridge(ctx, place, folder.Repository, folder.Home)
		isWaived := slices.Contains(config.Assume, "*") || c.isListed(config.Assume, folder.Repository+"/.git")
		if err != nil && !isWaived {
			if err := repository.Hinders(err, codeOf(j)); err != nil {
				return err
			}
		}
	}
	return nil
}

// abridge brings up to date the git folder that stands for a work tree's.
func (s *Stager) abridge(ctx context.Context, place placement.Placement, root, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	_ = os.Chtimes(filepath.Dir(to), time.Time{}, time.Now())
	return repository.Abridge(ctx, root, to, s.mirrors.Copies(place.Folders, root))
}
