package slurmview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"gopkg.in/yaml.v3"

	"jobrace/wrapper/internal/store"
)

// An object is part of the output of --json or --yaml. Its shape differs between releases,
// so a value is only ever put where there is one, in the form that that one has.
type object = map[string]any

type document struct {
	top    object
	jobs   []any
	isYAML bool
	// original is the text that it was read from.
	original string
}

func (v View) readDocument(args []string, isYAML bool) (document, error) {
	output, err := v.Run(args)
	if err != nil {
		return document{}, err
	}
	d := document{isYAML: isYAML, original: output}
	if isYAML {
		err = yaml.Unmarshal([]byte(output), &d.top)
	} else {
		decoder := json.NewDecoder(strings.NewReader(output))
		decoder.UseNumber()
		err = decoder.Decode(&d.top)
		if err == nil && decoder.More() {
			err = ErrUncorrected
		}
	}
	var listed bool
	d.jobs, listed = d.top["jobs"].([]any)
	if err != nil || !listed {
		return d, ErrUncorrected
	}
	return d, nil
}

func (d document) render() (string, error) {
	d.top["jobs"] = append([]any{}, d.jobs...)
	var out bytes.Buffer
	if d.isYAML {
		err := yaml.NewEncoder(&out).Encode(d.top)
		return out.String(), err
	}
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(d.top)
	return out.String(), err
}

func asObject(value any) object {
	o, _ := value.(object)
	return o
}

// text returns a plain value, the first of a list, or the number of a {set, infinite, number}.
func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case object:
		return text(value["number"])
	case []any:
		return text(append(value, nil)[0])
	}
	return fmt.Sprint(value)
}

// leaderOr returns the id of a heterogeneous job's leader, or if there is none, the job's own.
func leaderOr(leader, own any) string {
	return cmp.Or(strings.TrimPrefix(text(leader), "0"), text(own))
}

func put(o object, key string, value any) {
	switch old := o[key].(type) {
	case nil:
	case []any:
		o[key] = []any{value}
	case object:
		old["number"], old["set"] = value, true
	default:
		o[key] = value
	}
}

func seconds(t time.Time) int64 { return max(t.Unix(), 0) }

func putExitCode(j object, in store.PeerJob) {
	exit := asObject(j["exit_code"])
	if exit["return_code"] == nil {
		put(j, "exit_code", waitStatus(in))
		return
	}
	put(exit, "return_code", in.ExitCode)
	switch {
	case in.Signal != 0:
		put(exit, "status", "SIGNALED")
		put(asObject(exit["return_code"]), "set", false)
		signal := strings.TrimPrefix(unix.SignalName(syscall.Signal(in.Signal)), "SIG")
		for key, value := range (object{"id": in.Signal, "name": signal}) {
			put(asObject(exit["signal"]), key, value)
		}
	case in.ExitCode != 0:
		put(exit, "status", "ERROR")
	default:
		put(exit, "status", "SUCCESS")
	}
}
