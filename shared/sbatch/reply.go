package sbatch

import "strings"

// ParkingTime is the begin time that marks a parked job. Slurm reads it in the caller's time zone.
const ParkingTime = "2099-01-01T00:00:00"

const announcement = "Submitted batch job "

// Reply returns what sbatch prints on success.
func Reply(id string, parsable bool) string {
	if parsable {
		return id + "\n"
	}
	return announcement + id + "\n"
}

// ReplyID returns the id in one line of sbatch's output, in either of its forms.
func ReplyID(line string) (id string, announced bool) {
	line, announced = strings.CutPrefix(strings.TrimSpace(line), announcement)
	rest := strings.TrimLeft(line, "0123456789")
	if rest == "" || announced && rest[0] == ' ' || !announced && rest[0] == ';' && !strings.Contains(rest, " ") {
		id = line[:len(line)-len(rest)]
	}
	return id, announced && id != ""
}

// FindID returns the job's id in sbatch's whole output, or "". Sites' wrappers print notices around it,
// so the sentence counts before a bare number, and a later bare number before an earlier one.
func FindID(output string) string {
	found := ""
	for line := range strings.Lines(output) {
		id, announced := ReplyID(line)
		if announced {
			return id
		}
		if id != "" {
			found = id
		}
	}
	return found
}
