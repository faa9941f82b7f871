package federation

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"jobrace/shared/smallfile"
)

const (
	systemFile = "/etc/jobrace/federation.yaml"
	// maxFileSize stops a wrong JOBRACE_CONFIG from stalling every submission.
	maxFileSize = 1 << 20
	// pipePatience is how long a file that is a pipe or a terminal may take to end.
	pipePatience = 5 * time.Second
)

// Locate finds the federation file: $JOBRACE_CONFIG, else the user's, else the machine's.
// A JOBRACE_CONFIG that is not empty is always found, so that Load reports a mistake in it.
// If there is no file, path is where the user's own would go, or empty if there is no home folder.
func Locate() (path string, found bool) {
	return locate(systemFile)
}

func locate(machineWide string) (path string, found bool) {
	if named := os.Getenv("JOBRACE_CONFIG"); named != "" {
		// The agent runs in another folder than the command that starts it.
		if absolute, err := filepath.Abs(named); err == nil {
			return absolute, true
		}
		return named, true
	}
	own := UserFile()
	for _, candidate := range []string{own, machineWide} {
		// A dangling link counts, since the user meant there to be a file.
		if _, err := os.Lstat(candidate); err == nil {
			return candidate, true
		}
	}
	return own, false
}

// UserFile returns where the user's own file belongs, or nothing if there is no home folder.
func UserFile() string {
	folder := os.Getenv("XDG_CONFIG_HOME")
	// The XDG specification says to ignore a relative path.
	if !filepath.IsAbs(folder) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		folder = filepath.Join(home, ".config")
	}
	return filepath.Join(folder, "jobrace", "federation.yaml")
}

// Load reads and parses a file. An error is one line that starts with the path.
// For a missing file it matches fs.ErrNotExist.
func Load(path string) (*Federation, error) {
	data, err := readBounded(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Parse(path, data)
}

func readBounded(path string) ([]byte, error) {
	// It may be a pipe, or at fault. A plain open would wait for a named pipe to get a writer.
	file, err := smallfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_ = file.SetReadDeadline(time.Now().Add(pipePatience)) // An ordinary file takes none.
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch info, statErr := file.Stat(); {
	case len(data) > maxFileSize:
		return nil, errors.New("larger than 1 MiB, which is too large for a federation file")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("not an ordinary file, and it did not end within %s", pipePatience)
	case len(data) == 0 && statErr == nil && info.Mode()&fs.ModeNamedPipe != 0:
		return nil, errors.New("a pipe that nothing writes to")
	}
	return data, err
}
