package federation

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", document) != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("schema.json")
}

func TestTheSchemaHasTheParsersKeys(t *testing.T) {
	top := compileSchema(t)
	cluster := top.Properties["clusters"].AdditionalProperties.(*jsonschema.Schema).Ref
	for schema, keys := range map[*jsonschema.Schema][]string{top: topKeys, cluster: clusterKeys} {
		got, want := slices.Sorted(maps.Keys(schema.Properties)), slices.Sorted(slices.Values(keys))
		if !slices.Equal(got, want) {
			t.Errorf("the schema has %v, and the parser %v", got, want)
		}
	}
}

func TestTheSchemaAndTheParserAgree(t *testing.T) {
	valid := map[string]bool{
		"clusters: {a: {ssh: a}}": false,
		"cluster: {}":             false,
		"head_start: 5":           false,
		"max_send: 5":             false,
		"send: [data]":            false,
	}
	for _, setting := range []string{
		"sh: a", "max_queued: 0", "spool: spool", "ssh: -v", "env: {A-B: c}", "disabled: maybe", "options: {a: b}",
	} {
		valid["clusters: {a: {scheduler: slurm, "+setting+"}}"] = false
	}
	examples, _ := filepath.Glob("../../contrib/examples/*.yaml")
	for _, file := range append(examples, "testdata/every-key.yaml") {
		text, err := os.ReadFile(file)
		if err != nil || len(examples) == 0 {
			t.Fatal(err, examples)
		}
		valid[string(text)] = true
	}
	schema := compileSchema(t)
	for text, want := range valid {
		var value any
		// JSON has no key for YAML's bare ~.
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, " ~: ", ` "~": `)), &value); err != nil {
			t.Fatal(err)
		}
		_, parserErr := Parse("", []byte(text))
		if schemaErr := schema.Validate(value); (parserErr == nil) != want || (schemaErr == nil) != want {
			t.Errorf("%s\nthe parser: %v\nthe schema: %v", text, parserErr, schemaErr)
		}
	}
}
