package store

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/gate"
	"jobrace/wrapper/internal/race"
)

// released holds races as earlier releases stored them: a job and a task that peers won, an array, an HTCondor job,
// and a job that runs on a remote home. They are what users have, so they are never written anew.
func released(t *testing.T) []Race {
	races, err := Store{"testdata"}.Races()
	if err != nil || len(races) == 0 {
		t.Fatal("there are no stored races:", err)
	}
	return races
}

func decode(t *testing.T, data []byte, err error) (value any) {
	if err = errors.Join(err, json.Unmarshal(data, &value)); err != nil {
		t.Fatal(err)
	}
	return value
}

func stored(t *testing.T, r Race, name string) any {
	data, err := os.ReadFile(r.file(name))
	return decode(t, data, err)
}

// within returns later with only the keys that earlier has, since fields may be added.
func within(earlier, later any) any {
	switch later := later.(type) {
	case map[string]any:
		known, _ := earlier.(map[string]any)
		for key, value := range later {
			later[key] = within(known[key], value)
			if known[key] == nil && value != nil {
				delete(later, key)
			}
		}
	case []any:
		known, _ := earlier.([]any)
		for i := range min(len(known), len(later)) {
			later[i] = within(known[i], later[i])
		}
	}
	return later
}

func TestReleasedFormatsOpenWhole(t *testing.T) {
	for _, r := range released(t) {
		record, err := r.Record()
		state, stateErr := r.State(record)
		recordAgain, _ := json.Marshal(record)
		stateAgain, _ := EncodeState(state)
		for name, again := range map[string][]byte{"record.json": recordAgain, "state.json": stateAgain} {
			want := stored(t, r, name)
			delete(want.(map[string]any), "version")
			if diff := cmp.Diff(want, within(want, decode(t, again, errors.Join(err, stateErr)))); diff != "" {
				t.Errorf("%s: %s", r.file(name), diff)
			}
		}
	}
}

func TestAReleasedStateIsJudgedByTheCodesOfItsReasons(t *testing.T) {
	r := Store{"testdata"}.Race("1090-hpeyd0k2ma31c07e")
	record, err := r.Record()
	state, stateErr := r.State(record)
	if err = errors.Join(err, stateErr); err != nil {
		t.Fatal(err)
	}
	// The first sibling ended before its links were read, so its seal must show why.
	sealed := race.Signalled{Folder: state.Attempts[0].Folder, Signals: gate.Signals{Start: gate.Never}}
	state, _ = race.Step(state, time.Now(), sealed)
	got := []race.Code{state.Attempts[0].WithdrawnFor, state.Attempts[1].WithdrawnFor}
	if diff := cmp.Diff([]race.Code{"failed_early", "started_first"}, got); diff != "" {
		t.Error(diff)
	}
}

// spoil calls try once for each way to get one value of a JSON document wrong.
func spoil(value any, set func(any), try func()) {
	wrongs := []any{nil}
	switch value := value.(type) {
	case float64:
		wrongs = append(wrongs, -2, 99)
	case string:
		wrongs = append(wrongs, "other")
	case map[string]any:
		for key, inner := range value {
			spoil(inner, func(v any) { value[key] = v }, try)
		}
	case []any:
		for i, inner := range value {
			spoil(inner, func(v any) { value[i] = v }, try)
		}
	}
	for _, wrong := range wrongs {
		set(wrong)
		try()
	}
	set(value)
}

// A panic here would be one in the agent's loop, or in every squeue and jobrace status.
func TestNoWrongValueInARaceCrashesItsReaders(t *testing.T) {
	refused := 0
	for _, original := range released(t) {
		r := Store{t.TempDir()}.Race(original.Key)
		if err := os.CopyFS(r.file(""), os.DirFS(original.file(""))); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"record.json", "state.json"} {
			document := stored(t, r, name)
			write := func() {
				data, _ := json.Marshal(document)
				if err := errors.Join(os.Remove(r.file(name)), os.WriteFile(r.file(name), data, 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			spoil(document, func(v any) { document = v }, func() {
				write()
				record, err := r.Record()
				if err != nil {
					refused++
					return
				}
				state, _ := r.State(record)
				for _, event := range []race.Event{race.Resumed{}, race.CancelAsked{}} {
					state, _ = race.Step(state, time.Now(), event)
					state.Summary()
					state.PeerJob()
				}
			})
			write()
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
