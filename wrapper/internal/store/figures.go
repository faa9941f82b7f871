package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"jobrace/shared/job"
)

// figuresFile is the array's for a task. It lies apart from the results, which every squeue reads.
func (r Race) figuresFile() string {
	if r.IsTask() {
		r, _ = r.ArrayOf()
	}
	return r.file("figures")
}

// SaveFigures keeps what the winner of the job with that id has used. A line holds the id and the figures as JSON, and
// the last one counts.
func (r Race) SaveFigures(id string, figures job.Figures) error {
	data, err := json.Marshal(figures)
	if err != nil {
		return err
	}
	return appendLine(r.figuresFile(), fmt.Sprintf("%s %s", id, data))
}

// appendLine puts the line break first, so that a line that a full disk has cut short spoils no other.
func appendLine(name, line string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + line)
	return errors.Join(err, file.Sync(), file.Close())
}

// A FigureReader reads what SaveFigures has kept, each file once. It is made empty.
type FigureReader map[string]map[string][]byte

// Of returns a peer job's figures, which are not Known if none have been kept.
func (read FigureReader) Of(in PeerJob) (figures job.Figures) {
	name := in.Race.figuresFile()
	if read[name] == nil {
		read[name] = map[string][]byte{}
		data, _ := os.ReadFile(name)
		for line := range bytes.Lines(data) {
			id, encoded, _ := bytes.Cut(line, []byte(" "))
			read[name][string(id)] = encoded
		}
	}
	figures.Known = json.Unmarshal(read[name][in.ID], &figures) == nil
	return figures
}
