package stage

import (
	"errors"
	"testing"
	"time"

	"jobrace/shared/backend"
)

func TestHowOftenAThousandSubmissionsAsk(t *testing.T) {
	refusal := backend.Refused(errors.New("no"))
	for name, c := range map[string]struct {
		gap  time.Duration
		err  error
		want int
	}{
		"a loop":                    {time.Second, nil, 1},
		"a refused loop":            {100 * time.Millisecond, refusal, 1},
		"a user who may have fixed": {time.Second, refusal, 1000},
		"separate jobs":             {time.Minute, nil, 1000},
		"no answer":                 {0, errors.New("unreachable"), 1000},
	} {
		var checks memo
		asked, first := 0, time.Now()
		for i := range 1000 {
			_, err := checks.recall(t.Context(), "key", first.Add(time.Duration(i)*c.gap), func() (string, error) {
				asked++
				return "yes", c.err
			})
			if !errors.Is(err, c.err) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
		if asked != c.want {
			t.Errorf("%s asked %d times, want %d", name, asked, c.want)
		}
	}
}
