package stage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/gate"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// An attempt's folder is removed when its race settles. These are the days after which one goes that was left behind.
const (
	unbegunDays = 30
	begunDays   = 90
)

// Tidy removes from the spool, at most once a day, what has outlived its use. It spares the attempts of the races
// whose tokens active returns, and any that holds a job's output.
func (c *Cluster) Tidy(
	ctx context.Context, config federation.Cluster, place placement.Placement, active func() []string,
) error {
	today := time.Now().YearDay()
	if last, _ := c.tidied.Swap(place.Spool, today); last == today {
		return nil
	}
	script := fmt.Sprintf(`cd -- %s && [[ -z $(find tidied -mtime 0 2>/dev/null) ]] && touch tidied || exit 0
cd attempts || exit 0
echo due
find . -mindepth 1 -maxdepth 1 -type d -mtime +%d -printf '%%P\n' | while IFS= read -r name; do
  for token in %s; do [[ $name != "$token".* ]] || continue 2; done
  if [[ $(readlink "./$name/start") == %s ]]; then
    [[ $(find "./$name" -maxdepth 0 -mtime +%d) && ! -s $name/stdout && ! -s $name/stderr ]] || continue
  fi
  rm -rf "./$name"
done`, shell.Quote(place.Spool), unbegunDays, shell.Join(active()...), gate.Began, begunDays)
	output, err := remote.Output(ctx, c.Site, remote.Command{Script: script, Patience: 10 * time.Minute})
	if err != nil || !strings.HasPrefix(string(output), "due") {
		return err
	}
	peer, err := c.peer(ctx, place, false)
	if err != nil {
		return err
	}
	keeper, err := c.Keeper(ctx, config)
	if err == nil {
		err = keeper.expireSoftware(ctx)
	}
	return errors.Join(err, c.all.mirrors.Expire(ctx, peer, func(there string) bool {
		return holds(path.Join(place.Spool, placement.WorkFolder), there) || placement.IsInTree(there)
	}))
}
