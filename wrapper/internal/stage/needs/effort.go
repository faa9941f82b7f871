package needs

import "jobrace/shared/shell"

// A few lines of shell can stand for endless work: functions that call each other, or a variable that doubles.
// What lies beyond these limits is not seen, and its file is reported as Unread.
const (
	// maxText is how much of a shell script is read. It also bounds how deep the parser recurses.
	maxText = 256 << 10
	// maxOpen is how many brackets may be open. Each costs the parser far more stack than its one byte.
	maxOpen = 1000
	// maxDepth bounds the nesting of functions, scripts and commands that run others.
	maxDepth = 12
	// maxValue is the longest path that Linux opens. maxName bounds a name in a program.
	maxValue, maxName = 4096, 256
	// maxChoices is how many values a variable may have before only their common start is kept.
	maxChoices = 32
	maxPaths   = 2000
	// A pattern with more than maxMatches, and a text with more than maxFolded paths, are reported by their folders.
	maxMatches, maxFolded = 100, 200
	// maxListedPaths is how many are taken from one text.
	maxListedPaths = 300_000

	// maxEffort is in bytes looked at. A statement or a path counts as stepEffort more, and so does a look at the disk.
	maxEffort, stepEffort, lookupEffort = 8 << 20, 100, 200
)

// Scripts and programs have a budget apart from settings and lists, so that much data hides no code.
const (
	maxCodeFile, maxCodeFiles, maxCodeBytes = 2 << 20, 500, 8 << 20
	maxList, maxDataFiles, maxDataBytes     = 16 << 20, 300, 16 << 20
	// Settings longer than maxFile, and any other file longer than probeSize, are data unless they begin with paths.
	maxFile, probeSize = 256 << 10, 16 << 10
)

// A budget is what has been spent of these limits.
type budget struct{ effort, codeFiles, codeBytes, dataFiles, dataBytes int }

// readable returns as much of a script as is given to the parser.
func readable(text string) string { return shell.Shallow(text[:min(len(text), maxText)], maxOpen) }

// afford counts work that is about to be done, and reports whether it may be.
func (r *reader) afford(effort int) bool {
	r.effort += effort
	if r.effort > maxEffort && r.effort-effort <= maxEffort {
		r.opaque = true
		r.unread(r.file)
		r.unread("")
	}
	return r.effort <= maxEffort
}

func (r *reader) unread(file string) { r.Unread = appendNew(r.Unread, file) }

// searchEffort is the cost of one search of the job's whole script, which is far quicker than reading it.
func (r *reader) searchEffort() int { return len(r.Job.Script) / 64 }
