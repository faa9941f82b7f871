package store

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"jobrace/shared/job"
)

// fill gives random values to all that can be reached from v, so a field that is added later is covered too.
func fill(t *testing.T, v reflect.Value, random *rand.Rand) {
	if random.IntN(5) == 0 {
		return
	}
	texts := []string{"plain", "", `a "b" \c`, "<&>", "line\n\x00\x7f", "é\u2028", "\xff"}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC()))
	case v.Type() == reflect.TypeFor[job.Indices]():
		indices, _ := job.ParseIndices("1-9:2,40")
		v.Set(reflect.ValueOf(indices))
	case kind == reflect.String:
		v.SetString(texts[random.IntN(len(texts))])
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(random.Uint64()))
	case v.CanUint():
		v.SetUint(random.Uint64())
	case v.CanFloat():
		v.SetFloat(random.NormFloat64())
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), random)
	case kind == reflect.Slice:
		length := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			fill(t, v.Index(i), random)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range random.IntN(3) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, key, random)
			fill(t, value, random)
			v.SetMapIndex(key, value)
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, random)
		}
	default:
		t.Fatal("no way to fill a", v.Type())
	}
}

func TestARecordIsEncodedAsEncodingJSONWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var record Record
		fill(t, reflect.ValueOf(&record).Elem(), random)
		want, wantErr := json.Marshal(record)
		if got, err := encodeRecord(&record); err != nil || wantErr != nil || !bytes.Equal(got, want) {
			t.Fatalf("got  %s, %v\nwant %s, %v", got, err, want, wantErr)
		}
	}
}

func TestARecordThatCannotBeEncodedIsAnError(t *testing.T) {
	if text, err := encodeRecord(&Record{SubmittedAt: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}); err == nil {
		t.Errorf("got %s", text)
	}
}
