// Package software carries what a job runs from home to a cluster that lacks it: environments, installations and
// caches.
//
// Each is a folder that may have its own place written into its files. It is known by its content, lies on the cluster
// under a name made from that, and is never changed there; a changed one is a new folder that shares the files of the
// last.
package software

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/placement"
)

// A Kind says how a bundle is found and entered. Kinds are in kinds.go.
type Kind string

// A Bundle is a folder of software at home, or a single program.
type Bundle struct {
	Kind Kind
	// Home has its links resolved. Names holds it and the other names by which the job or its files know it.
	Home  string
	Names []string
	// IsTool says that the job only enters other bundles with it, so that any version will do.
	IsTool bool
	// Programs are the files in it that the job runs.
	Programs []string
	// There is where the job finds it on the cluster.
	There string
	// isOthers says that it is not the user's. leads are more paths that it cannot do without.
	isOthers bool
	leads    []string

	// The rest is set by Set.Read. Needs are the bundles that it leads into, and Outside the system's files that it
	// does.
	Needs   []*Bundle
	Outside []string
	ID      string
	content *content
	salt    string
}

// IsCarried reports whether There is a copy of jobrace's.
func (b *Bundle) IsCarried() bool { return b.ID != "" }

var notPlain = regexp.MustCompile(`[^\w.]+`)

// family begins the names of all versions of the bundle on a cluster.
func (b *Bundle) family() string {
	name := strings.TrimLeft(notPlain.ReplaceAllString(path.Base(b.Home), ""), ".")
	return fmt.Sprintf("%.12s.%.2x", cmp.Or(name, "software"), sha256.Sum256([]byte(b.Home+b.salt)))
}

// Folder returns the bundle's folder on the cluster.
func (b *Bundle) Folder() string {
	if b.Kind == Program {
		return path.Dir(b.There)
	}
	return b.There
}

// place names the bundle by its content and by that of the bundles that it needs, since their places are written in it.
func (b *Bundle) place(store, salt string) {
	hash := sha256.New()
	b.salt = salt
	fmt.Fprintln(hash, b.content.Digest, store)
	for _, needed := range b.Needs {
		fmt.Fprintln(hash, needed.There)
	}
	b.ID = fmt.Sprintf("%.8x", hash.Sum(nil))
	if b.There = path.Join(store, b.family()+"-"+b.ID); b.Kind == Program {
		b.There = path.Join(b.There, path.Base(b.Home))
	}
}

// Digest tells the bundle's present content at home from any other.
func (b *Bundle) Digest() string { return b.content.Digest }

// Prefixes maps home's names for the bundles to the cluster's.
func Prefixes(bundles []*Bundle) (prefixes []placement.Prefix) {
	for _, b := range bundles {
		for _, name := range b.Names {
			prefixes = append(prefixes, placement.Prefix{Home: name, There: b.There})
		}
	}
	return prefixes
}

// A Finder sorts the names that a job uses into bundles.
type Finder struct {
	// UserHome is ~ as the user writes it.
	UserHome string
	// IsUsers reports whether a folder is the user's or a group's, and not the site's or the job's project itself.
	IsUsers func(folder string) bool
	// Others, which may be nil, returns the folder that is to be carried for a name that is not the user's, or "".
	Others func(name string) string
	// MayTake reports whether a package of Spack's may be carried, whoever owns it.
	MayTake func(folder string) bool

	found map[string]*Bundle
}

// Add returns the bundle that holds a name, or nil.
func (f *Finder) Add(name string) *Bundle {
	top, kind := f.classify(name)
	if kind == "" {
		return nil
	}
	return f.add(top, kind, name)
}

// AddNeeded is Add for a name that the job cannot do without, whoever owns it.
func (f *Finder) AddNeeded(name string) *Bundle {
	if b := f.Add(name); b != nil || f.Others == nil || spackRoot(name) != "" {
		return b
	}
	top := f.Others(name)
	kind := cmp.Or(environmentKind(top), Installation)
	if top == "" || f.found[resolved(top)] == nil && !isModest(top, kind, 0o004) {
		return nil
	}
	b := f.take(top, kind, name)
	b.isOthers = true
	return b
}

// AddCache adds a folder that the job names, unless it lies in a bundle.
func (f *Finder) AddCache(folder string) {
	if top, _ := f.classify(folder); top == "" && !f.holds(folder) && isModest(folder, NamedCache, 0o400) {
		f.add(folder, NamedCache, folder)
	}
}

func (f *Finder) holds(name string) bool {
	return slices.ContainsFunc(f.Bundles(), func(b *Bundle) bool { return placement.Holds(b.Home, resolved(name)) })
}

func homeOf(top string, kind Kind) string {
	if kind == Program {
		return path.Join(resolved(path.Dir(top)), path.Base(top))
	}
	return resolved(top)
}

func (f *Finder) add(top string, kind Kind, name string) *Bundle {
	if !f.IsUsers(homeOf(top, kind)) {
		return nil
	}
	return f.take(top, kind, name)
}

func (f *Finder) take(top string, kind Kind, name string) *Bundle {
	home := homeOf(top, kind)
	b := f.found[home]
	if b == nil {
		b = &Bundle{Kind: kind, Home: home, Names: []string{home}, IsTool: true}
		if f.found == nil {
			f.found = map[string]*Bundle{}
		}
		f.found[home] = b
	}
	b.Names = with(b.Names, top)
	if rest, inside := placement.Inside(resolved(f.UserHome), home); inside {
		b.Names = with(b.Names, path.Join(f.UserHome, rest))
	}
	rest, _ := placement.Inside(top, name)
	b.IsTool = b.IsTool && isTool(kind, name, rest)
	if isExecutable(name) {
		b.Programs = with(b.Programs, path.Join(home, rest))
	}
	return b
}

// Bundles returns all that have been found, by name.
func (f *Finder) Bundles() (bundles []*Bundle) {
	for _, home := range slices.Sorted(maps.Keys(f.found)) {
		bundles = append(bundles, f.found[home])
	}
	return bundles
}

func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
