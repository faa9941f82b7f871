package job

import (
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// maxIndex is far above any scheduler's limit, and keeps sums from overflowing.
const maxIndex = 1 << 30

// maxInterleaved bounds the numbers in stepped ranges that overlap others, which are taken apart one by one.
const maxInterleaved = 4 << 20

// Indices is a set of an array's task numbers. It is immutable, and its size is that of its text: 1-9:2,20.
type Indices struct{ runs []run }

// A run is first, first+step and so on up to last. Runs are in order, and none reaches into the next.
type run struct{ first, last, step int }

func (r run) has(i int) bool { return r.first <= i && i <= r.last && (i-r.first)%r.step == 0 }

// ParseIndices reads a list of numbers, ranges and ranges with a step, in any order.
func ParseIndices(text string) (Indices, error) {
	var runs []run
	for item := range strings.SplitSeq(text, ",") {
		if text == "" {
			break
		}
		span, step, stepped := strings.Cut(item, ":")
		first, last, ranged := strings.Cut(span, "-")
		if !ranged {
			last = first
		}
		if !stepped {
			step = "1"
		}
		var numbers [3]int
		for i, digits := range []string{first, last, step} {
			n, err := strconv.ParseUint(digits, 10, 32)
			numbers[i] = int(n)
			if err != nil || n > maxIndex {
				return Indices{}, fmt.Errorf("%q is not a number or a range", item)
			}
		}
		r := run{numbers[0], numbers[1], numbers[2]}
		if r.step == 0 || r.last < r.first {
			return Indices{}, fmt.Errorf("the range %q is empty", item)
		}
		r.last -= (r.last - r.first) % r.step
		runs = append(runs, r)
	}
	spelt := 0
	for group := range overlapping(runs) {
		if isInterleaved(group) {
			spelt += Indices{group}.Len()
		}
	}
	if spelt > maxInterleaved {
		return Indices{}, fmt.Errorf("ranges with steps overlap, and hold more than %d numbers", maxInterleaved)
	}
	return fromRuns(runs), nil
}

// overlapping sorts runs, and yields each group of them that reach into one another.
func overlapping(runs []run) iter.Seq[[]run] {
	slices.SortFunc(runs, func(a, b run) int { return a.first - b.first })
	return func(yield func([]run) bool) {
		for rest := runs; len(rest) > 0; {
			n, last := 1, rest[0].last
			for ; n < len(rest) && rest[n].first <= last; n++ {
				last = max(last, rest[n].last)
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func isInterleaved(group []run) bool {
	return len(group) > 1 && slices.ContainsFunc(group, func(r run) bool { return r.step > 1 && r.first < r.last })
}

// fromRuns takes runs in any order. Only those that overlap are taken apart.
func fromRuns(runs []run) Indices {
	var s Indices
	for group := range overlapping(runs) {
		switch {
		case len(group) == 1:
			s.push(group[0])
		case isInterleaved(group):
			for _, i := range slices.Compact(slices.Sorted(Indices{group}.All())) {
				s.push(run{i, i, 1})
			}
		default:
			s.push(run{group[0].first, slices.MaxFunc(group, func(a, b run) int { return a.last - b.last }).last, 1})
		}
	}
	return s
}

// push adds a run after all others, and joins it to the last if it continues that.
func (s *Indices) push(next run) {
	if next.first == next.last {
		next.step = 1
	}
	if len(s.runs) == 0 {
		s.runs = []run{next}
		return
	}
	r := &s.runs[len(s.runs)-1]
	gap := next.first - r.last
	switch {
	case (r.first == r.last || r.step == gap) && (next.first == next.last || next.step == gap):
		r.last, r.step = next.last, gap
	case r.first+r.step == r.last && r.step > gap && (next.first == next.last || next.step == gap):
		// Two numbers made a run by chance, and the second belongs to this one.
		next.first, next.step = r.last, gap
		r.last, r.step = r.first, 1
		s.runs = append(s.runs, next)
	default:
		s.runs = append(s.runs, next)
	}
}

// IndicesOf returns the set of the given numbers.
func IndicesOf(numbers ...int) Indices {
	runs := make([]run, len(numbers))
	for k, i := range numbers {
		runs[k] = run{i, i, 1}
	}
	return fromRuns(runs)
}

// String returns the form that sbatch --array takes.
func (s Indices) String() string {
	items := make([]string, len(s.runs))
	for k, r := range s.runs {
		switch {
		case r.first == r.last:
			items[k] = strconv.Itoa(r.first)
		case r.step == 1:
			items[k] = fmt.Sprint(r.first, "-", r.last)
		case r.first+r.step == r.last:
			items[k] = fmt.Sprint(r.first, ",", r.last)
		default:
			items[k] = fmt.Sprint(r.first, "-", r.last, ":", r.step)
		}
	}
	return strings.Join(items, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Indices) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Indices) UnmarshalText(text []byte) (err error) {
	*s, err = ParseIndices(string(text))
	return err
}

// IsZero reports whether the set is empty.
func (s Indices) IsZero() bool { return len(s.runs) == 0 }

// Len returns how many numbers there are.
func (s Indices) Len() (n int) {
	for _, r := range s.runs {
		n += (r.last-r.first)/r.step + 1
	}
	return n
}

// Bounds returns the least and the greatest number of a set that is not empty.
func (s Indices) Bounds() (least, greatest int) { return s.runs[0].first, s.runs[len(s.runs)-1].last }

// from returns the runs that reach i or beyond.
func (s Indices) from(i int) []run {
	return s.runs[sort.Search(len(s.runs), func(k int) bool { return s.runs[k].last >= i }):]
}

// Has reports whether i is in the set.
func (s Indices) Has(i int) bool {
	runs := s.from(i)
	return len(runs) > 0 && runs[0].has(i)
}

// All yields the numbers from the least.
func (s Indices) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s.runs {
			for i := r.first; i <= r.last; i += r.step {
				if !yield(i) {
					return
				}
			}
		}
	}
}

// With returns the numbers that are in any of the sets.
func (s Indices) With(others ...Indices) Indices {
	runs := slices.Clone(s.runs)
	for _, other := range others {
		runs = append(runs, other.runs...)
	}
	// Cutting each run where the others begin keeps a long one from being taken apart for a few numbers.
	var cuts []int
	for _, r := range runs {
		cuts = append(cuts, r.first, r.last+1)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	var pieces []run
	for _, r := range runs {
		for k := sort.SearchInts(cuts, r.first); cuts[k] <= r.last; k++ {
			if piece, found := r.within(cuts[k], cuts[k+1]-1); found {
				pieces = append(pieces, piece)
			}
		}
	}
	slices.SortFunc(pieces, func(a, b run) int { return a.first - b.first })
	return fromRuns(slices.Compact(pieces))
}

// within returns the part of a run from least to greatest.
func (r run) within(least, greatest int) (run, bool) {
	if r.first < least {
		r.first += (least - r.first + r.step - 1) / r.step * r.step
	}
	if r.last > greatest {
		r.last -= (r.last - greatest + r.step - 1) / r.step * r.step
	}
	return r, r.first <= r.last
}

// Without returns the numbers that are not in other.
func (s Indices) Without(other Indices) (rest Indices) {
	for _, r := range s.runs {
		done := r.first - 1
		for _, o := range other.from(r.first) {
			if o.first > r.last {
				break
			}
			if before, found := r.within(done+1, o.first-1); found {
				rest.push(before)
			}
			if both, found := r.within(o.first, o.last); found && (!o.has(both.first) || both.step%o.step != 0) {
				for i := both.first; i <= both.last; i += both.step {
					if !o.has(i) {
						rest.push(run{i, i, 1})
					}
				}
			}
			done = o.last
		}
		if after, found := r.within(done+1, r.last); found {
			rest.push(after)
		}
	}
	return rest
}

// Intersect returns the numbers that are also in other.
func (s Indices) Intersect(other Indices) Indices { return s.Without(s.Without(other)) }
