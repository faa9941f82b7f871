package simulation

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"jobrace/wrapper/internal/race"
)

func (r *runner) name() string {
	if r.files.index == wholeJob {
		return fmt.Sprint("agent ", r.agent.number)
	}
	return fmt.Sprint("agent ", r.agent.number, " task ", r.files.index)
}

// describe prints a value without the fields that are zero.
func describe(value any) string {
	switch value := value.(type) {
	case race.Observed:
		return describe(value.Event)
	case time.Time:
		return value.Format(time.TimeOnly)
	case race.Stalled:
		return "a failure of " + race.Describe(value.Effect)
	case fmt.Stringer:
		return value.String()
	}
	var parts []string
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem().Interface())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, describe(v.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for i := range v.NumField() {
			name, field := v.Type().Field(i).Name, v.Field(i)
			if !field.CanInterface() {
				continue
			}
			if name == "Target" || !field.IsZero() && !strings.HasSuffix(name, "Time") {
				parts = append(parts, name+":"+describe(field.Interface()))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(value)
}
