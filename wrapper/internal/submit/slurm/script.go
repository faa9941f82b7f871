package slurm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"jobrace/shared/smallfile"
)

const (
	// maxScript is the largest script that races. Slurm takes a quarter of it unless the site allows more.
	maxScript = 16 << 20
	// maxPiped is the most that is held in memory for the real command. No controller accepts more.
	maxPiped = 512 << 20
)

// A lostInputError says that standard input was read in part, so that the real command cannot have it whole.
type lostInputError struct{ error }

// readScript returns the script. Of one that is too large it returns the start, for its directives, and an error.
func (f *Frontend) readScript(stdin io.Reader, dir string) ([]byte, error) {
	// After an unknown option there is no telling which word is the script. A remote home's files go by a guess.
	if f.Line.Has("wrap") || f.Line.Unknown != nil && (f.Local || !f.namesFile()) {
		return nil, f.Line.Unknown
	}
	if len(f.Line.Operands) == 0 || f.Line.Operands[0] == "/dev/stdin" {
		return f.readInput(stdin)
	}
	name := f.Line.Operands[0]
	candidates := []string{name}
	if chdir, _ := f.Line.Get("chdir"); !filepath.IsAbs(name) && !strings.HasPrefix(name, ".") {
		candidates = nil
		for _, folder := range append([]string{chdir}, filepath.SplitList(os.Getenv("PATH"))...) {
			candidates = append(candidates, filepath.Join(folder, name))
		}
		candidates = append(candidates, filepath.Join(dir, name))
	}
	for _, path := range candidates {
		switch info, err := os.Stat(path); {
		case err != nil || info.IsDir():
		case f.Local && !info.Mode().IsRegular():
			return nil, errors.New("the script is not an ordinary file, and only the real sbatch may read it")
		default:
			open := smallfile.Open
			if !info.Mode().IsRegular() {
				open = os.Open
			}
			file, err := open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return readStart(file)
		}
	}
	return nil, fmt.Errorf("there is no script %s", name)
}

func (f *Frontend) namesFile() bool {
	if len(f.Line.Operands) == 0 {
		return false
	}
	info, err := os.Stat(f.Line.Operands[0])
	return err == nil && info.Mode().IsRegular()
}

// readInput sets input to all that it takes from standard input, which is left alone if stdin is nil.
func (f *Frontend) readInput(stdin io.Reader) (script []byte, err error) {
	if stdin == nil {
		return nil, nil
	}
	if !f.Local {
		f.input, err = readStart(stdin)
		return f.input, err
	}
	// A large file stays where it is, for the real command to read.
	if file, isFile := stdin.(*os.File); isFile {
		offset, seekErr := file.Seek(0, io.SeekCurrent)
		info, err := file.Stat()
		if seekErr == nil && err == nil && info.Mode().IsRegular() && info.Size()-offset > maxScript {
			return readStart(io.NewSectionReader(file, offset, maxScript+1))
		}
	}
	if f.input, err = io.ReadAll(io.LimitReader(stdin, maxPiped+1)); len(f.input) > maxPiped {
		return nil, lostInputError{fmt.Errorf("standard input holds more than %d MiB, "+
			"which is more than Slurm takes as a script", maxPiped>>20)}
	}
	if err != nil {
		return nil, lostInputError{fmt.Errorf("reading the script: %w", err)}
	}
	return withinLimit(f.input)
}

func readStart(from io.Reader) ([]byte, error) {
	script, err := io.ReadAll(io.LimitReader(from, maxScript+1))
	if err != nil {
		return nil, err
	}
	return withinLimit(script)
}

func withinLimit(script []byte) ([]byte, error) {
	if len(script) > maxScript {
		return script[:maxScript], fmt.Errorf("the script is larger than %d MiB", maxScript>>20)
	}
	return script, nil
}
