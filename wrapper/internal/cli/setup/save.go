package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/atomicfile"
)

// Save writes the file, and its schema beside it. It returns the new name of the file that it replaced, if any.
func Save(path, text string, replace bool) (kept string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); err == nil {
		if !replace {
			return "", fmt.Errorf("%s has appeared meanwhile, and is unchanged", path)
		}
		for n := 1; kept == ""; n++ {
			if _, err := os.Lstat(fmt.Sprint(path, ".old", n)); err != nil {
				kept = fmt.Sprint(path, ".old", n)
			}
		}
		if err := os.Rename(path, kept); err != nil {
			return "", err
		}
	}
	if err := atomicfile.Write(path, []byte(text)); err != nil {
		if kept != "" {
			err = errors.Join(err, os.Rename(kept, path))
		}
		return "", err
	}
	return kept, atomicfile.Write(filepath.Join(filepath.Dir(path), schemaFile), []byte(federation.Schema))
}
