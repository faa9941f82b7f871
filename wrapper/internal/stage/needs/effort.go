package needs

// A few lines of shell can stand for endless work: functions that call each other, or a variable that doubles.
// What lies beyond these limits is not seen, like a name that is computed at run time.
const (
	// maxText is how much of the job's script is read. It also bounds how deep the parser recurses.
	maxText = 256 << 10
	// maxOpen is how many brackets may be open. Each costs the parser far more stack than its one byte.
	maxOpen = 1000
	// maxValue is the longest path that Linux opens.
	maxValue = 4096
	// maxEffort is in bytes looked at. A statement or a path counts as stepEffort more.
	maxEffort  = 4 << 20
	stepEffort = 100
)

// readable returns as much of a script as is given to the parser.
func readable(text string) string {
	text = text[:min(len(text), maxText)]
	open := 0
	for i, c := range text {
		switch c {
		case '(', '{':
			open++
		case ')', '}':
			open = max(open-1, 0)
		}
		if open > maxOpen {
			return text[:i]
		}
	}
	return text
}

// afford counts work that is about to be done, and reports whether it may be.
func (r *reader) afford(effort int) bool {
	r.effort += effort
	r.opaque = r.opaque || r.effort > maxEffort
	return r.effort <= maxEffort
}

// searchEffort is the cost of one search of the job's whole script, which is far quicker than reading it.
func (r *reader) searchEffort() int { return len(r.Job.Script) / 64 }
