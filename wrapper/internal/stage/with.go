package stage

import (
	"context"
	"io"
	"os"

	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/store"
)

// With gives a command connections and backends of its own, beside the agent's.
func With(st store.Store, use func(context.Context, *Stager) error) error {
	runtime, err := site.NewRuntimeDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(runtime)
	sites := New(st, runtime, io.Discard)
	defer sites.Close()
	active, _ := st.Active()
	for key := range active {
		if record, err := st.Race(key).Record(); err == nil {
			state, _ := st.Race(key).State(record)
			sites.Track(record, state)
		}
	}
	return use(context.Background(), sites)
}
