package federation

import _ "embed" // for schema.json

// Schema is the file's JSON Schema, for editors. Parse has the last word, and is more lenient about spellings.
//
//go:embed schema.json
var Schema string
