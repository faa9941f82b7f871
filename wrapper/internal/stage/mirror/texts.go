package mirror

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/stage/jobcode"
	"jobrace/wrapper/internal/stage/placement"
)

// largestText bounds the files in which paths are rewritten. They go in archives, whatever their size.
const largestText = 16 << 20

// Text returns the content of a file, if it is a text in which paths can be rewritten.
func Text(file string) []byte {
	content, err := smallfile.Read(file, largestText)
	if err != nil || slices.Contains(content, 0) {
		return nil
	}
	return content
}

// Rewritten returns a small text with its paths mapped, or nil if that changes nothing.
func Rewritten(file string, prefixes []placement.Prefix) []byte {
	text, used := placement.Placement{Prefixes: prefixes}.Rewrite(string(Text(file)))
	if used == nil {
		return nil
	}
	return []byte(text)
}

// rewritten returns what the peer is to have of a file, if that is not what home has.
func (e *exchange) rewritten(name string) []byte {
	if e.scope == nil || !slices.Contains(e.scope.Rewritten, name) {
		return nil
	}
	return Rewritten(filepath.Join(e.Home, name), e.peer.Prefixes)
}

// lacksRewriting reports whether a file was last sent for a job that mapped its paths otherwise, or not at all.
// It needs the manifest's lock.
func (e *exchange) lacksRewriting(name string, theirs entry) bool {
	text := e.rewritten(name)
	return text != nil && (int64(len(text)) != theirs.Size || e.manifest.records[name].Sum != sumOf(text))
}

// cannotMerge reports whether a job is about to append to a text that came home with its paths rewritten. Lines are
// merged only if both sides start from the same bytes.
func (e *exchange) cannotMerge(name string, r record, jobs activeRuns) bool {
	return e.scope != nil && r.Home.Size != r.There.Size && !slices.Contains(e.scope.Rewritten, name) &&
		len(jobs.begun().here) == 0 && jobs.uses().Appends(name) == jobcode.Named
}

// relocate puts home's paths in place of the tree's in a text that has arrived. Outside a tree the same path may be
// meant as the peer's, so only an environment's own scripts are rewritten. So is no file that jobs append to, since
// their lines are merged by comparing bytes.
func (f *fetch) relocate(name, temp string, jobs activeRuns) error {
	prefixes := placement.Placement{Prefixes: f.peer.Prefixes}.Reversed().Prefixes
	if !f.isEnvironmentScript(name) {
		prefixes = slices.DeleteFunc(prefixes, func(prefix placement.Prefix) bool {
			return f.peer.Trees == "" || !strings.Contains(prefix.Home, f.peer.Trees)
		})
		if !f.namesTree(temp) || jobs.crowded && jobs.uses().Appends(name) >= jobcode.Perhaps {
			return nil
		}
	}
	if text := Rewritten(temp, prefixes); text != nil {
		return os.WriteFile(temp, text, 0o600)
	}
	return nil
}

func (f *fetch) namesTree(file string) bool {
	found := localStamp(file)
	return f.peer.Trees != "" && found.Kind == kindFile &&
		bytes.Contains(readAt(file, 0, min(found.Size, largestSummed)), []byte(f.peer.Trees))
}

// noteTreePaths finds the files that have come home with paths of the tree still in them. What this fetch has
// left to other jobs, such as their logs, is not this job's to answer for.
func (f *fetch) noteTreePaths(names []string) {
	isLeft := setOf(f.unexchanged(names))
	for _, name := range names {
		if !isLeft[name] && f.namesTree(filepath.Join(f.Home, name)) {
			f.misleading = append(f.misleading, name)
		}
	}
}
