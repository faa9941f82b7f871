package stage

import (
	"context"
	_ "embed" // for holdings.bash
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

//go:embed holdings.bash
var holdingsScript string

// unusedSoftwareDays is how long a carried environment outlasts its last use.
const unusedSoftwareDays = "30"

// The kinds of a Holding.
const (
	HeldTree     = "tree"
	HeldWork     = "work"
	HeldSoftware = "software"
)

// A Holding is something that jobrace keeps on a cluster, and that can be freed by itself.
type Holding struct {
	Kind string
	// Paths are its folders there. Only a tree has several, one on each filesystem.
	Paths   []string
	Bytes   int64
	LastUse time.Time
	// User says which unfinished job uses it, if one may.
	User    string
	mirrors []mirror.Used
}

// token returns what each of its paths holds, and no other.
func (h Holding) token() string {
	switch h.Kind {
	case HeldTree:
		return (&placement.Tree{Top: h.Paths[0]}).Name()
	case HeldWork:
		return h.Paths[0] + "/"
	}
	return "/" + path.Base(h.Paths[0])
}

// A Keeper lists and frees what jobrace keeps on one cluster.
type Keeper struct {
	*Cluster
	config          federation.Cluster
	spool, software string
}

// Keeper returns that of the cluster, as the federation file describes it.
func (c *Cluster) Keeper(ctx context.Context, config federation.Cluster) (k Keeper, err error) {
	k = Keeper{Cluster: c, config: config}
	if k.spool, err = c.Expand(ctx, config.Spool); err != nil {
		return k, err
	}
	if config.Software == federation.SoftwareOff {
		// What came before that was set lies in the usual place.
		config.Software = ""
	}
	k.software, err = c.softwareFolder(ctx, config, k.spool)
	return k, err
}

// call runs a function of holdings.bash.
func (k Keeper) call(ctx context.Context, words ...string) (string, error) {
	script := fmt.Sprintf("spool=%s software=%s mark=%s\n%s\n%s",
		shell.Quote(k.spool), shell.Quote(k.software), placement.LinkMark, holdingsScript, shell.Join(words...))
	output, err := remote.Output(ctx, k.Site, remote.Command{Script: script, Patience: time.Hour})
	return string(output), err
}

// stores returns the folders that may hold trees: the spool, those beside the user's other folders, and those that
// the mirrors tell of.
func (k Keeper) stores(ctx context.Context, mirrors []mirror.Used) ([]string, error) {
	stores := []string{k.spool}
	for _, configured := range append(slices.Collect(maps.Values(k.config.Paths)), "$SCRATCH") {
		there, err := k.Expand(ctx, configured)
		if errors.Is(err, backend.ErrRefused) {
			continue
		} else if err != nil {
			return nil, err
		}
		store, err := remote.Text(ctx, k.Site, fmt.Sprintf(findStore, shell.Quote(k.spool), shell.Quote(there), false))
		if err != nil {
			return nil, err
		}
		stores = append(stores, store)
	}
	for _, m := range mirrors {
		if top := placement.TopOf(m.There); top != "" {
			stores = append(stores, path.Dir(path.Dir(top)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(stores))), nil
}

// Holdings lists them. It changes nothing.
func (k Keeper) Holdings(ctx context.Context) (all []Holding, err error) {
	peer, err := k.peer(ctx, placement.Placement{Spool: k.spool}, false)
	if err != nil {
		return nil, err
	}
	mirrors := k.all.mirrors.UsedBefore(peer, time.Now().Add(time.Hour))
	stores, err := k.stores(ctx, mirrors)
	if err != nil {
		return nil, err
	}
	listing, err := k.call(ctx, append([]string{"list"}, stores...)...)
	if err != nil {
		return nil, err
	}
	fields := split.At(listing, "\x00")
	for ; len(fields) >= 3; fields = fields[3:] {
		h := Holding{Kind: HeldSoftware, Paths: []string{fields[0]}}
		h.Bytes, _ = strconv.ParseInt(fields[1], 10, 64)
		seconds, _ := strconv.ParseInt(fields[2], 10, 64)
		h.LastUse = time.Unix(seconds, 0)
		switch fields[0] {
		case placement.TopOf(fields[0]):
			h.Kind = HeldTree
		case path.Join(k.spool, placement.WorkFolder):
			h.Kind = HeldWork
		}
		if i := slices.IndexFunc(all, func(other Holding) bool { return other.token() == h.token() }); i >= 0 {
			all[i].Paths, all[i].Bytes = append(all[i].Paths, fields[0]), all[i].Bytes+h.Bytes
		} else {
			all = append(all, h)
		}
	}
	races := k.races()
	for i := range all {
		h := &all[i]
		for _, m := range mirrors {
			if slices.ContainsFunc(h.Paths, func(top string) bool { return holds(top, m.There) }) {
				h.mirrors = append(h.mirrors, m)
				h.LastUse = slices.MaxFunc([]time.Time{h.LastUse, m.At}, time.Time.Compare)
			}
		}
		if h.User, err = k.userOf(ctx, *h, races); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// An activeRace is what a race that needs an agent may use of a cluster.
type activeRace struct {
	id, token string
	// placements is the JSON of them all. usesAny says that it cannot be told what the race uses there.
	placements       string
	usesAny, isEnded bool
}

func (k Keeper) races() (all []activeRace) {
	active, err := k.all.store.Active()
	if err != nil {
		return []activeRace{{id: "?", usesAny: true}}
	}
	for key := range active {
		files := k.all.store.Race(key)
		record, err := files.Record()
		var state race.State
		if err == nil {
			state, err = files.State(record)
		}
		r := activeRace{id: files.ID(), token: record.Rules.Token, usesAny: err != nil, isEnded: state.Outcome != nil}
		places := []*placement.Placement{state.Home.Place}
		for _, a := range state.Attempts {
			places = append(places, a.Place)
		}
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(places)
		r.placements = encoded.String()
		// A race has no placement until its files have been sent.
		r.usesAny = r.usesAny || state.MayBeEntering(k.Name)
		all = append(all, r)
	}
	return all
}

// userOf also asks the spool, which tells of the races of other homes.
func (k Keeper) userOf(ctx context.Context, h Holding, races []activeRace) (string, error) {
	for _, r := range races {
		if !r.isEnded && (r.usesAny || strings.Contains(r.placements, h.token())) {
			return "job " + r.id, nil
		}
	}
	attempts, err := k.call(ctx, "attempts_with", h.token())
	for attempt := range strings.Lines(attempts) {
		hasEnded := func(r activeRace) bool { return r.isEnded && strings.HasPrefix(attempt, r.token+".") }
		if !slices.ContainsFunc(races, hasEnded) {
			return "attempt " + strings.TrimSpace(attempt), err
		}
	}
	return "", err
}

// Free removes a holding, unless a job has come to use it. Of a mirror it removes only the files that are as they were
// last exchanged. It returns why something has stayed, if it has.
func (k Keeper) Free(ctx context.Context, h Holding) (stayed string, err error) {
	// A send looks for this mark after its race is stored, and so one of the two always sees the other.
	unmark, err := k.all.store.MarkCleaning(k.Name)
	if err != nil {
		return "", err
	}
	defer unmark()
	if user, err := k.userOf(ctx, h, k.races()); user != "" || err != nil {
		return user + " uses it", err
	}
	if h.Kind == HeldSoftware {
		_, err := k.call(ctx, "remove_environment", h.Paths[0])
		return "", err
	}
	peer, err := k.peer(ctx, placement.Placement{Spool: k.spool}, false)
	if err != nil {
		return "", err
	}
	for _, m := range h.mirrors {
		if err := k.all.mirrors.Clear(ctx, peer, m.Prefix, time.Now().Add(time.Hour)); err != nil {
			return "", err
		}
	}
	said, err := k.call(ctx, append([]string{"remove_tree", h.token()}, h.Paths...)...)
	var reasons []string
	for line := range strings.Lines(said) {
		count, first, _ := strings.Cut(strings.TrimSpace(line), " ")
		reasons = append(reasons, fmt.Sprintf("%s, such as %s", count, first))
	}
	if reasons != nil {
		stayed = "files that are not as home last had them: " + strings.Join(reasons, "; ")
	}
	return stayed, err
}

// expireSoftware removes the environments that have long been unused.
func (k Keeper) expireSoftware(ctx context.Context) error {
	listing, err := k.call(ctx, "list_unused", unusedSoftwareDays)
	for _, folder := range split.At(listing, "\x00") {
		user, failure := k.userOf(ctx, Holding{Kind: HeldSoftware, Paths: []string{folder}}, k.placedRaces())
		if user == "" && failure == nil {
			_, failure = k.call(ctx, "remove_environment", folder, unusedSoftwareDays)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// placedRaces is races for an expiry. That runs while a race enters, which dates its environments before it uses them.
func (k Keeper) placedRaces() []activeRace {
	races := k.races()
	for i := range races {
		races[i].usesAny = false
	}
	return races
}
