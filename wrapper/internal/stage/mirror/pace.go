package mirror

import "time"

const (
	// largeBatch is how many bytes of large files are moved before they are put in place.
	largeBatch = 128 << 20
	// fileCost is what creating a file takes, in the bytes that could be moved meanwhile.
	fileCost = 4 << 10

	firstSlice, smallestSlice, largestSlice = 4 << 20, 256 << 10, 64 << 20
)

// A pace sizes the slices of a transfer so that each command takes about a second. Verdicts and cancels can
// then pass between two slices, even where a site allows one session only, and a cut link loses little.
type pace struct{ bytes int64 }

func (p *pace) slice() int64 {
	if p.bytes == 0 {
		return firstSlice
	}
	return p.bytes
}

// timed moves that many bytes, and learns from how long it took.
func (p *pace) timed(bytes int64, move func() error) error {
	began := time.Now()
	err := move()
	perSecond := int64(float64(bytes) / time.Since(began).Seconds())
	if bytes > p.slice()/2 || perSecond > p.slice() {
		p.bytes = min(max(perSecond, smallestSlice), largestSlice)
	}
	return err
}

// cut returns the first names, at least one, that together weigh no more than limit.
func cut(names []string, size func(string) int64, limit int64) (batch []string, weight int64) {
	for i, name := range names {
		more := size(name) + fileCost
		if i > 0 && weight+more > limit {
			return names[:i], weight
		}
		weight += more
	}
	return names, weight
}

func split(names []string, size func(string) int64, limit int64) (batches [][]string) {
	for len(names) > 0 {
		batch, _ := cut(names, size, limit)
		batches, names = append(batches, batch), names[len(batch):]
	}
	return batches
}

// inSlices hands the names to move, a slice at a time.
func (p *pace) inSlices(names []string, size func(string) int64, move func([]string) error) error {
	for len(names) > 0 {
		batch, weight := cut(names, size, p.slice())
		if err := p.timed(weight, func() error { return move(batch) }); err != nil {
			return err
		}
		names = names[len(batch):]
	}
	return nil
}
