package needs

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"jobrace/wrapper/internal/stage/placement"
)

var (
	// nodeLocal holds the folders that say nothing about a compute node, and noPlace those that do so only themselves.
	nodeLocal = strings.Fields("/dev /proc /sys /run")
	noPlace   = setOf("/ /tmp /var/tmp")
	system    = strings.Fields("/usr /bin /sbin /lib /lib64 /etc")
	// wildcards matches what a shell or a program fills in.
	wildcards = regexp.MustCompile(`[*?]|\[[^]/]+\]|\{[^{}/]*\}|%[\d.]*[A-Za-z]`)
	// idField matches what the scheduler replaces with the job's id.
	idField = regexp.MustCompile(`%\d*[jJA]`)
	// newName matches a word that is likely to be the name of a file, though there is none.
	newName = regexp.MustCompile(`^[-+\pL\d_.=@\x01\x02/]*(/[-+\pL\d_.=@\x01\x02]*|\.[A-Za-z]\w*)$`)
)

// A use is what is known of a word besides its text. Path holds what is to be reported of it.
type use struct {
	Path
	// isInput says that the job's words call it an input, which no Target outweighs.
	isInput bool
	// These leave out a word that names nothing, one that may be no path, and the system's folders.
	ifExists, rootedOnly, notSystem bool
	// unread says that the file's content means nothing to the job, and notRun that it is not run if it is a script.
	unread, notRun bool
	// inText says that a program or settings hold it, where much that looks like a path is none.
	inText bool
}

func isInside(folder, name string) bool {
	_, inside := placement.Inside(folder, name)
	return inside && folder != ""
}

func isInAny(folders []string, name string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return isInside(folder, name) })
}

// isRooted reports whether a word can only be meant as a path.
func isRooted(text string) bool {
	return path.IsAbs(text) || text == ".." || strings.HasPrefix(text, "../") || strings.HasPrefix(text, "./")
}

// resolve returns the absolute names of a word. It has none if its start is computed.
func (r *reader) resolve(w word) (names value) {
	if w.text == "" || strings.HasPrefix(w.text, anything) && (strings.Contains(w.text, "/") || w.text == anything) {
		return nil
	}
	for _, full := range r.cwd().join(value{w}) {
		if !path.IsAbs(full.text) || len(full.text) > maxValue || strings.ContainsRune(full.text, 0) {
			continue
		}
		// .. leads out of where a link has led.
		if before, after, found := strings.Cut(full.text+"/", "/../"); found && r.afford(lookupEffort) {
			if physical, err := filepath.EvalSymlinks(before); err == nil && r.isLink(before) {
				full.text = physical + "/../" + after
			}
		}
		names = append(names, full.with(path.Clean(full.text)))
	}
	return names
}

func (r *reader) exists(w word) bool {
	return slices.ContainsFunc(r.resolve(w), func(full word) bool { return r.stat(full.text) != nil })
}

// note reports a word that may be a path, reads what it names, and returns those of its names that exist.
func (r *reader) note(w word, u use) (found []string) {
	if r.onPeer || u.rootedOnly && !isRooted(w.text) || !r.afford(stepEffort+len(r.made)+len(w.text)) {
		return nil
	}
	u.ifExists = u.ifExists || !isRooted(w.text) && !u.Target && (u.inText || !newName.MatchString(w.text))
	for _, full := range r.resolve(w) {
		found = append(found, r.noteName(full, u, isRooted(w.text))...)
	}
	if found == nil && !u.Target && !path.IsAbs(w.text) {
		found = r.guess(w, u)
	}
	return found
}

// noteSearched notes a folder that commands or modules are looked for in. The cluster may have its own elsewhere.
func (r *reader) noteSearched(w word, variable string) (found []string) {
	for _, full := range r.resolve(w) {
		p := Path{Entered: true, Variable: variable, Optional: !r.onPeer && !r.Travels(full.text)}
		found = append(found, r.note(full, use{Path: p, ifExists: true, notSystem: true})...)
	}
	return found
}

// guess looks for the known end of a path where the job's files are. The job may have worked out their folder
// in a way that was not followed, or have copied them.
func (r *reader) guess(w word, u use) (found []string) {
	tail := w.text
	if i := strings.LastIndexAny(tail, markers); i >= 0 {
		_, tail, _ = strings.Cut(tail[i:], "/")
	}
	if tail == "" || tail == "." {
		return nil
	}
	// A text's relative names may well start from its own folder.
	u.Optional = u.Optional || !isCode(tail) && kindOf(tail) != shellFile && (!u.inText || !w.isKnown())
	for _, folder := range r.folders() {
		if name := path.Join(folder, tail); r.stat(name) != nil && found == nil {
			found = r.noteName(w.with(name), u, false)
		}
	}
	return found
}

// folders returns where the job's files are, the nearest first.
func (r *reader) folders() []string {
	folders := []string{r.Job.Dir, cmp.Or(r.Job.SubmitDir, r.Job.Dir)}
	if r.file != "" {
		folders = slices.Insert(folders, 0, path.Dir(r.file))
	}
	return slices.Compact(folders)
}

// noteName is note for an absolute name, which may hold wildcards.
func (r *reader) noteName(w word, u use, wasRooted bool) (found []string) {
	u.Optional = u.Optional || w.optional || r.optional
	if r.container != nil {
		var isSure bool
		if w, isSure = r.outside(w); !isSure {
			u.Optional, u.ifExists, u.notSystem = true, true, true
		}
	}
	if isInAny(nodeLocal, w.text) || u.notSystem && isInAny(system, w.text) || r.isMade(w.text) {
		return nil
	}
	if u.Output && !strings.Contains(w.text, fresh) {
		r.Overwritten = appendNew(r.Overwritten, strings.ReplaceAll(w.text, anything, "*"))
	}
	if r.stat(w.text) != nil {
		return r.noteFound(w, u, w.text)
	}
	pattern := wildcards.ReplaceAllString(idField.ReplaceAllString(w.text, fresh), anything)
	cut := strings.IndexAny(pattern, markers)
	if cut < 0 {
		// Many programs take the start that the names of some files share.
		if !u.Output && u.Role == "" && !u.Entered && !u.inText && !u.Ambient {
			u.unread = true
			found = r.noteFound(w, u, r.extensionsOf(w.text)...)
		}
		if !u.ifExists {
			r.noteNew(w, u, wasRooted)
		}
		return found
	}
	folder := path.Dir(pattern[:cut] + "x")
	if !strings.Contains(pattern, fresh) && !u.Output && r.isFolder(folder) {
		matches, areFew := r.glob(folder, strings.TrimPrefix(pattern[len(folder):], "/"))
		if !areFew {
			matches = []string{folder}
		}
		if len(matches) == 0 && strings.Contains(w.text, "/"+anything+"/") && !u.Target {
			// What is computed may be several folders deep.
			matches, u.Optional = []string{folder}, true
		}
		matched := u
		if matched.inText, matched.notRun = true, true; slices.Contains(matches, folder) {
			matched.Role, matched.Partial = "", areFew && !w.isKnown()
		}
		found = r.noteFound(w, matched, matches...)
	}
	if u.Target {
		r.noteHolders(w, u, folder, path.Dir(pattern))
	}
	u.Partial = true
	if !u.ifExists && !slices.Contains(found, folder) && (found == nil || !w.isKnown() || u.Target) {
		r.noteNew(w.with(folder), u, wasRooted)
	}
	return found
}

// noteHolders notes the folders below one that match the pattern of a target's folder. The job may count on them.
func (r *reader) noteHolders(w word, u use, folder, pattern string) {
	rest, _ := placement.Inside(folder, pattern)
	if rest == "." || strings.Contains(rest, fresh) || !r.isFolder(folder) {
		return
	}
	// The last element keeps glob from taking the folder for all that it holds.
	holders, areFew := r.glob(folder, rest+"/.")
	if u.Output, u.Partial, u.Optional = areFew, true, true; !areFew {
		holders = []string{folder}
	}
	r.noteFound(w, u, slices.DeleteFunc(holders, func(name string) bool { return !r.isFolder(name) })...)
}

func (r *reader) noteFound(w word, u use, names ...string) []string {
	for _, name := range names {
		if u.Home = name; noPlace[name] {
			return nil
		}
		r.add(w, u)
		switch {
		case u.Output:
			// What it holds now is gone by the time that the job reads it.
			r.seen["read "+name] = true
		case !u.unread && !u.Target:
			r.read(name, u)
		}
	}
	return names
}

// noteNew notes a name that the job may create, or a folder in which it may create some.
func (r *reader) noteNew(w word, u use, isSpeltInFull bool) {
	u.Home, u.Role = r.nearest(w.text), ""
	if u.Home != w.text {
		u.New = w.text
		if u.Target && !r.optional && len(r.made) < maxPaths {
			r.made = append(r.made, w.text)
		}
	}
	// One element alone is more often a pattern, as in awk /x/.
	isLikely := newName.MatchString(w.text) && strings.Count(w.text, "/") > 1 || u.Entered || u.isInput || u.Target
	if isSpeltInFull && isLikely && u.New != "" && !u.Optional && !u.Ambient && (!noPlace[u.Home] || u.Home == "/") {
		r.Absent = appendNew(r.Absent, w.text)
	}
	if !noPlace[u.Home] {
		// A program's text often holds its author's paths.
		u.Optional = u.Optional || u.inText && unix.Access(u.Home, unix.W_OK) != nil
		u.Output = true
		r.add(w, u)
	}
}

func appendNew(list []string, name string) []string {
	if len(list) < maxPaths && !slices.Contains(list, name) {
		return append(list, name)
	}
	return list
}

// add reports a path, or adds to what has been reported of it.
func (r *reader) add(w word, u use) {
	p := u.Path
	p.Unset, p.In = w.unset, r.file
	if w.spelt {
		p.In = w.in
		if w.in != "" && (!p.Optional || p.Entered) && !isInAny(system, p.Home) {
			r.Spelling = appendNew(r.Spelling, w.in)
		}
	}
	key := Path{Home: p.Home, New: p.New, Output: p.Output}
	i, isNoted := r.noted[key]
	if !isNoted {
		if i = len(r.Paths); i == maxPaths {
			r.unread(r.file)
			return
		}
		r.noted[key], r.Paths = i, append(r.Paths, p)
	}
	old := r.Paths[i]
	if p.Ambient && !old.Ambient {
		return
	}
	if old.Optional && !p.Optional {
		old, p = p, old
	}
	if old.Optional == p.Optional {
		old.Unset, old.Partial = cmp.Or(old.Unset, p.Unset), old.Partial && p.Partial
	}
	r.isRead[i] = r.isRead[i] || u.isInput
	old.Target = (old.Target || p.Target) && (!r.isRead[i] || p.Output)
	old.Role, old.Entered = cmp.Or(old.Role, p.Role), old.Entered || p.Entered
	if p.Role == Editable {
		old.Role = Editable
	}
	r.Paths[i] = old
}

// isMade reports whether the path lies in something new that the script has made.
func (r *reader) isMade(name string) bool { return isInAny(r.made, name) }

// above returns the nearest file of a name in the present folder or one that holds it.
func (r *reader) above(name string) value {
	for folder := r.cwd()[0].text; path.IsAbs(folder) && folder != "/"; folder = path.Dir(folder) {
		if full := path.Join(folder, name); r.stat(full) != nil {
			return plain(full)
		}
	}
	return nil
}
