package store

import (
	"encoding/json"
	"os"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/atomicfile"
)

// An Invocation is what submitting a job again takes, besides the job itself. It is part of a Record.
type Invocation struct {
	// Words are the submit command's arguments, and Settings the variables that stood for more of them.
	Words    []string `json:"words,omitempty"`
	Settings []string `json:"settings,omitempty"`
	// Commands are the lines of a description that count only at home.
	Commands job.Options `json:"commands,omitempty"`
}

// Kept is what outlasts a race of its job's script and variables. It holds no secret, and is a stored format.
type Kept struct {
	// Script is missing if it holds a secret.
	Script []byte `json:"script,omitempty"`
	// Environ holds NAME=value pairs with NULs between them, and Withheld the names of the secrets.
	Environ  []byte   `json:"environ,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
}

const keptFile = "kept.json"

// NewKept takes the variables as NAME=value pairs.
func NewKept(script []byte, env, withheld []string) Kept {
	return Kept{script, []byte(strings.Join(env, "\x00")), withheld}
}

// Env returns the NAME=value pairs.
func (k Kept) Env() []string { return split.At(string(k.Environ), "\x00") }

// Keep is for a race that is about to be settled.
func (r Race) Keep(kept Kept) error {
	encoded, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.file(keptFile), encoded)
}

// Kept returns what Keep has stored, for as long as KeepRecords.
func (r Race) Kept() (kept Kept, err error) {
	err = r.read(keptFile, &kept)
	return kept, err
}

// dropKept leaves the race as old as it was.
func (r Race) dropKept(changed time.Time) {
	if os.Remove(r.file(keptFile)) == nil {
		_ = os.Chtimes(r.file(""), time.Time{}, changed)
	}
}
