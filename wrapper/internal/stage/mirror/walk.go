package mirror

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A walker stamps all that is to be sent. Whenever it has found more new files than the limits allow,
// it asks whether the peer has them, so that a huge folder is refused without being read to its end.
type walker struct {
	*exchange
	delta  *Delta
	limits Limits
	// unasked are new, and have that many bytes. missing are known not to be there.
	unasked, missing []string
	bytes            int64
	visited          map[string]bool
	unknown          []string
}

// An UnknownError lists, by their names at home, the links out of what is sent and the environments in it that are not
// among the peer's Known. Nothing has been sent.
type UnknownError []string

func (e UnknownError) Error() string { return "the job's tree does not provide for " + e[0] }

// notice notes a link or an environment that the job's tree must provide for.
func (w *walker) notice(name string, found entry) {
	full := filepath.Join(w.rules.root, name)
	if w.peer.Known == nil || w.peer.Known[full] {
		return
	}
	if target := found.target(); found.Kind == kindLink && !filepath.IsAbs(target) {
		if target = filepath.Join(filepath.Dir(name), target); filepath.IsLocal(target) && w.scope.Sends(target) {
			return
		}
	}
	w.unknown = append(w.unknown, full)
}

func (e *exchange) walk(ctx context.Context, delta *Delta, limits Limits) error {
	w := walker{exchange: e, delta: delta, limits: limits, visited: map[string]bool{}}
	switch {
	case e.only != ".":
		return w.note(ctx, e.only, localEntry(filepath.Join(e.Home, e.only)))
	case e.scope == nil:
		return w.visit(ctx, ".")
	}
	for i, name := range slices.Concat(e.scope.Parts, e.scope.Made) {
		isFolder, err := w.approach(ctx, name)
		if isFolder && err == nil && i < len(e.scope.Parts) {
			err = w.visit(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	if w.unknown != nil {
		return UnknownError(w.unknown)
	}
	return nil
}

// approach notes each name on the way to one, and reports whether that is a folder to send.
func (w *walker) approach(ctx context.Context, name string) (isFolder bool, err error) {
	if name == "." {
		return true, nil
	}
	at := ""
	for element := range strings.SplitSeq(name, "/") {
		at = filepath.Join(at, element)
		found := localEntry(filepath.Join(w.rules.root, at))
		why := w.omits(at, found.Kind == kindFolder)
		// An ignored folder is still there to write in.
		isMade := why == Ignored && found.Kind == kindFolder &&
			(!slices.Contains(w.scope.Parts, name) || w.scope.Forces(name))
		if why == Credential {
			w.delta.Private = append(w.delta.Private, at)
		}
		if !found.exists() || found.Kind == kindOther || why != "" && !isMade || w.scope.IsOthers(at) {
			return false, *w.rules.refusal
		}
		if err := w.note(ctx, at, found); err != nil || found.Kind != kindFolder {
			return false, err
		}
	}
	return true, nil
}

func (w *walker) omits(name string, isFolder bool) Omission {
	rules := w.rules
	rules.takesIgnored = w.scope.Forces(name) && w.scope.Sends(name)
	return rules.omits(name, isFolder, rules.isEnvironmentAtHome)
}

func (w *walker) visit(ctx context.Context, folder string) error {
	if w.visited[folder] {
		return nil
	}
	w.visited[folder] = true
	children, err := os.ReadDir(filepath.Join(w.rules.root, folder))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case folder != "." && os.IsPermission(err):
		w.delta.unreadable = append(w.delta.unreadable, folder)
	case err != nil && (folder == "." || !isGone(err)):
		return RefusedError{"cannot copy the folder: " + err.Error()}
	}
	for _, child := range children {
		name := child.Name()
		if folder != "." {
			name = folder + "/" + name
		}
		if err := w.take(ctx, name, child); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) take(ctx context.Context, name string, child fs.DirEntry) error {
	why := w.omits(name, child.IsDir())
	if err := *w.rules.refusal; err != nil {
		return err
	}
	if why == Environment && w.scope != nil {
		w.notice(name, entry{})
	}
	if why == Credential {
		w.delta.Private = append(w.delta.Private, name)
	}
	isSpecial := child.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
	isUnsent := w.scope != nil && (why == Ignored || why == "" && slices.Contains(w.scope.Unsent, name))
	if why != "" && !isUnsent || isUnsent && !child.IsDir() || isSpecial || w.scope.IsOthers(name) {
		return nil
	}
	found := localEntry(w.rules.root + "/" + name)
	if !found.exists() {
		return nil
	}
	if found.Kind == kindLink && w.scope != nil {
		w.notice(name, found)
	}
	// A folder that is not sent is there, empty, for the job to write in.
	if err := w.note(ctx, name, found); err != nil || found.Kind != kindFolder || isUnsent {
		return err
	}
	return w.visit(ctx, name)
}

func (w *walker) note(ctx context.Context, name string, found entry) error {
	_, isNoted := w.delta.home[name]
	if w.delta.home[name] = found; isNoted || w.limits == (Limits{}) {
		return nil
	}
	w.manifest.mu.Lock()
	_, known := w.manifest.records[name]
	w.manifest.mu.Unlock()
	if known {
		return nil
	}
	w.unasked, w.bytes = append(w.unasked, name), w.bytes+found.Size
	if !w.limits.exceeded(len(w.unasked), w.bytes) {
		return nil
	}
	there, err := w.stat(ctx, w.unasked)
	if err != nil {
		return err
	}
	w.missing = append(w.missing, slices.DeleteFunc(w.unasked, func(name string) bool {
		return there[name].exists()
	})...)
	w.unasked, w.bytes = nil, 0
	return w.withinLimits(w.missing, w.delta.home, w.limits)
}
