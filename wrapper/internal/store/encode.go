package store

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// encodeRecord returns what json.Marshal would. That first builds tables for every type that a record can hold,
// which takes a tenth as long as sbatch, and a shim never encodes a second record to make up for it.
func encodeRecord(record *Record) ([]byte, error) {
	e := encoder{text: make([]byte, 0, 4096), tags: map[reflect.Type][]tag{}}
	e.value(reflect.ValueOf(record))
	return e.text, e.err
}

func encodeString(s string) []byte {
	var e encoder
	e.string(s)
	return e.text
}

// An encoder writes plain data, and leaves all else to encoding/json.
type encoder struct {
	text []byte
	err  error
	tags map[reflect.Type][]tag
}

type tag struct{ name, option string }

func (e *encoder) tagsOf(t reflect.Type) []tag {
	if e.tags[t] == nil {
		tags := make([]tag, t.NumField())
		for i := range tags {
			tags[i].name, tags[i].option, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
		}
		e.tags[t] = tags
	}
	return e.tags[t]
}

func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.string(v.String())
	case kind == reflect.Bool:
		e.text = strconv.AppendBool(e.text, v.Bool())
	case v.CanInt():
		e.text = strconv.AppendInt(e.text, v.Int(), 10)
	case v.CanUint():
		e.text = strconv.AppendUint(e.text, v.Uint(), 10)
	case kind == reflect.Pointer && !v.IsNil():
		e.value(v.Elem())
	case kind == reflect.Slice && !v.IsNil():
		e.list(v)
	case kind == reflect.Struct && e.tagsOf(v.Type())[0].name != "":
		e.object(v)
	default:
		e.delegate(v.Interface())
	}
}

func (e *encoder) delegate(value any) {
	text, err := json.Marshal(value)
	if e.text = append(e.text, text...); err != nil {
		e.err = err
	}
}

func (e *encoder) string(s string) {
	if strings.ContainsFunc(s, func(c rune) bool {
		return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&'
	}) {
		e.delegate(s)
		return
	}
	e.text = append(append(append(e.text, '"'), s...), '"')
}

func (e *encoder) list(v reflect.Value) {
	e.text = append(e.text, '[')
	for i := range v.Len() {
		if i > 0 {
			e.text = append(e.text, ',')
		}
		e.value(v.Index(i))
	}
	e.text = append(e.text, ']')
}

func (e *encoder) object(v reflect.Value) {
	e.text = append(e.text, '{')
	start := len(e.text)
	for i, tag := range e.tagsOf(v.Type()) {
		if tag.name == "-" || isOmitted(v.Field(i), tag.option) {
			continue
		}
		if len(e.text) > start {
			e.text = append(e.text, ',')
		}
		e.string(tag.name)
		e.text = append(e.text, ':')
		e.value(v.Field(i))
	}
	e.text = append(e.text, '}')
}

func isOmitted(v reflect.Value, option string) bool {
	if option == "omitempty" && (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) {
		return v.Len() == 0
	}
	return option != "" && v.IsZero()
}
