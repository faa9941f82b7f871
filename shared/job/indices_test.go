package job

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestIndicesAreWrittenAsSbatchTakesThem(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "7": "7", "3,1,2,2": "1-3", "1-10:2": "1-9:2",
		"1,3,5,7,20": "1-7:2,20", "1,9,10,11": "1,9-11", "1-9:2,2-8:2": "1-9", "0-5,3-900000000": "0-900000000",
	} {
		if got, err := ParseIndices(text); got.String() != want || err != nil {
			t.Errorf("%q is %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"a", "1,", "-1", "5-1", "1-5:0", "1-2-3", "99999999999", " 1"} {
		if got, err := ParseIndices(text); err == nil {
			t.Errorf("%q was read as %q", text, got)
		}
	}
}

func TestIndicesActAsSets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() (Indices, map[int]bool) {
		var items []string
		model := map[int]bool{}
		for range random.IntN(5) {
			first, length, step := random.IntN(40), random.IntN(20), 1+random.IntN(4)
			items = append(items, fmt.Sprint(first, "-", first+length, ":", step))
			for i := first; i <= first+length; i += step {
				model[i] = true
			}
		}
		s, err := ParseIndices(strings.Join(items, ","))
		if err != nil {
			t.Fatal(err)
		}
		return s, model
	}
	for range 5000 {
		a, inA := pick()
		b, inB := pick()
		for name, c := range map[string]struct {
			got   Indices
			holds func(int) bool
		}{
			"with":    {a.With(b), func(i int) bool { return inA[i] || inB[i] }},
			"without": {a.Without(b), func(i int) bool { return inA[i] && !inB[i] }},
			"among":   {a.Intersect(b), func(i int) bool { return inA[i] && inB[i] }},
		} {
			want := map[int]bool{}
			for i := range 64 {
				if c.got.Has(i) != c.holds(i) {
					t.Fatalf("%s %s %s is %s, and wrong about %d", a, name, b, c.got, i)
				} else if c.holds(i) {
					want[i] = true
				}
			}
			reread, _ := ParseIndices(c.got.String())
			if !slices.Equal(slices.Collect(reread.All()), slices.Sorted(maps.Keys(want))) || c.got.Len() != len(want) {
				t.Fatalf("%s %s %s is %s", a, name, b, c.got)
			}
		}
	}
}

func TestIndicesStaySmallWhenTheyFillUpOutOfOrder(t *testing.T) {
	var s Indices
	for _, k := range rand.New(rand.NewPCG(3, 4)).Perm(500) {
		s = s.With(IndicesOf(3 * k))
	}
	if s.String() != "0-1497:3" {
		t.Errorf("got %s", s)
	}
}
