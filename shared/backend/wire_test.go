package backend

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"jobrace/shared/job"
)

// fill gives every field below a value one that is not zero.
func fill(r *rand.Rand, v reflect.Value) {
	n := 1 + r.IntN(1000)
	switch v.Interface().(type) {
	case job.Indices:
		v.Set(reflect.ValueOf(job.IndicesOf(n, 2*n)))
		return
	case time.Duration:
		v.SetInt(int64(n) * int64(time.Second))
		return
	}
	switch v.Kind() { //nolint:exhaustive // the others are numbers
	case reflect.Struct:
		for i := range v.NumField() {
			fill(r, v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(r, v.Index(0))
		fill(r, v.Index(1))
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"from": fmt.Sprint(n)}))
	case reflect.String:
		v.SetString(fmt.Sprint("text ", n))
	case reflect.Bool:
		v.SetBool(n%2 == 0)
	default:
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	}
}

func crossesWhole[Value any, Wire proto.Message](t *testing.T, to func(Value) Wire, from func(Wire) Value) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var sent Value
		fill(r, reflect.ValueOf(&sent).Elem())
		sameIndices := cmp.Comparer(func(a, b job.Indices) bool { return a.String() == b.String() })
		staysInBackend := cmp.FilterPath(func(p cmp.Path) bool {
			return p.Last().String() == ".Origin" || p.Last().String() == ".Trial"
		}, cmp.Ignore())
		if diff := cmp.Diff(sent, from(to(sent)), sameIndices, staysInBackend); diff != "" {
			t.Fatalf("a %T has changed on the wire:\n%s", sent, diff)
		}
	}
}

func TestEveryFieldCrossesTheWire(t *testing.T) {
	crossesWhole(t, line{}.forSubmission, submissionFromWire)
	crossesWhole(t, statusToWire, statusFromWire)
	crossesWhole(t, outcomeToWire, outcomeFromWire)
	crossesWhole(t, figuresToWire, figuresFromWire)
	crossesWhole(t, surveyToWire, surveyFromWire)
}

func TestWhatAClusterPrintsIsMadeUTF8(t *testing.T) {
	const garbled = "a\xffb"
	for _, message := range []proto.Message{
		statusToWire(job.Status{Native: garbled, Reason: garbled, Blocked: garbled, Nodes: garbled}),
		outcomeToWire(job.Outcome{Reason: garbled}),
		jobToWire(job.Job{Env: []string{garbled}, Task: &job.Task{StaysHome: garbled}}),
		submissionToWire(Submission{Needs: []string{garbled}, Writes: []string{garbled}}),
		surveyToWire(Survey{
			Version: garbled, Name: garbled, Identity: garbled, Accounts: []string{garbled}, DefaultAccount: garbled,
			Partitions: []Partition{{Name: garbled, GPUTypes: []string{garbled}}},
		}),
	} {
		if _, err := proto.Marshal(message); err != nil {
			t.Errorf("%T: %v", message, err)
		}
	}
}

func TestAFailedCallsReplyReadsAsZero(t *testing.T) {
	got := []any{jobFromWire(nil), statusFromWire(nil), tasksFromWire(nil), surveyFromWire(nil)}
	if want := []any{job.Job{}, job.Status{}, job.Tasks{}, Survey{}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
