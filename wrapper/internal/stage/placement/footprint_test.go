package placement

import (
	"slices"
	"testing"
)

func TestEachTouchGetsOneTreatment(t *testing.T) {
	working := Folder{Prefix: Prefix{Home: "/p"}, Send: true, Fetch: true}
	outside, inside := Prefix{Home: "/d"}, Prefix{Home: "/p/d"}
	for _, c := range []struct {
		footprint []Touch
		// want follows the working folder.
		want []Folder
	}{
		{[]Touch{{Path: "/p/d", How: Workplace}, {Path: "/p/d", How: Read}, {Path: "/p/d", How: Written}}, nil},
		{[]Touch{{Path: "/d", How: Named}, {Path: "/d", How: Read, Omitted: true}}, nil},
		{[]Touch{{Path: "/d", How: Workplace}}, []Folder{{Prefix: outside, Send: true, Fetch: true}}},
		{[]Touch{{Path: "/d", How: Read}}, []Folder{{Prefix: outside, Send: true}}},
		{[]Touch{{Path: "/d", How: Written}}, []Folder{{Prefix: outside, Fetch: true}}},
		{[]Touch{{Path: "/d", How: Written, Exists: true}}, []Folder{{Prefix: outside, Send: true, Fetch: true}}},
		{[]Touch{{Path: "/d", How: Written, Exists: true, Omitted: true}}, []Folder{{Prefix: outside, Fetch: true}}},
		{[]Touch{{Path: "/p/d", How: Written, Exists: true, Omitted: true}}, []Folder{{Prefix: inside, Fetch: true}}},
		{[]Touch{{Path: "/p/d", How: ListedToSend}}, []Folder{{Prefix: inside, Send: true, Listed: true}}},
		{
			[]Touch{{Path: "/d", How: ListedToFetch}, {Path: "/d", How: Read}},
			[]Folder{{Prefix: outside, Send: true, Fetch: true, Listed: true}},
		},
	} {
		if got := ChooseFolders("/p", c.footprint); !slices.Equal(got, append([]Folder{working}, c.want...)) {
			t.Errorf("%+v gives %+v", c.footprint, got)
		}
	}
}
