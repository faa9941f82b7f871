package relay

import (
	"bytes"
	"encoding/gob"
	"errors"
	"testing"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte("output"), uint(20))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		var wire, got bytes.Buffer
		to := gob.NewEncoder(&wire)
		if err := errors.Join(to.Encode(frame{Data: data}), to.Encode(frame{End: true})); err != nil {
			t.Fatal(err)
		}
		sent := wire.Bytes()[:min(cut, uint(wire.Len()))]
		_, err := copyFrames(&got, gob.NewDecoder(bytes.NewReader(sent)))
		if (err == nil) != (len(sent) == wire.Len()) || err == nil && !bytes.Equal(got.Bytes(), data) {
			t.Errorf("%d of %d bytes gave %q, %v", len(sent), wire.Len(), got.Bytes(), err)
		}
	})
}
