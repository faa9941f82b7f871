package joblog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
)

// swfFields is how many a record has. Further ones are ignored.
const swfFields = 18

// swf reads the Standard Workload Format of the Parallel Workloads Archive, in which -1 stands for "unknown".
type swf struct {
	*draft
	// These are from the header, which a log may lack.
	procs, nodes int
	begin        time.Duration
}

func (s *swf) take(line string) error {
	if strings.ContainsAny(line[:1], ";#") {
		s.takeComment(line[1:])
		return nil
	}
	fields := strings.Fields(line)
	if len(fields) < swfFields {
		return fmt.Errorf("a job in the Standard Workload Format has %d fields with spaces between them, "+
			"and this line has %d", swfFields, len(fields))
	}
	var n numbers
	j := Job{
		Submit: n.seconds("the submit time (field 2)", fields[1], latestTime),
		Wait:   n.seconds("the wait (field 3)", fields[2], longestRun),
		Run:    n.seconds("the run time (field 4)", fields[3], longestRun),
		CPUs:   n.count("the number of processors (field 5)", fields[4]),
		Limit:  min(max(n.seconds("the requested time (field 9)", fields[8], latestTime), 0), longestRun*time.Second),
	}
	if requested := n.count("the number of requested processors (field 8)", fields[7]); j.CPUs <= 0 {
		j.CPUs = requested
	}
	if fields[11] != "-1" {
		j.User = strings.Clone(fields[11])
	}
	switch status := fields[10]; {
	case n.err != nil:
	case status == "2" || status == "3" || status == "4":
		s.leftOut["are parts of other jobs"]++
	case j.Submit < 0:
		s.leftOut["have no submit time"]++
	case j.Run <= 0 || j.CPUs <= 0:
		s.leftOut["did not run"]++
	default:
		s.Jobs = append(s.Jobs, j)
	}
	return n.err
}

// takeComment ignores a value that is no number, since a header is free text.
func (s *swf) takeComment(text string) {
	key, value, _ := strings.Cut(text, ":")
	value, _, _ = strings.Cut(strings.TrimSpace(value), " ")
	var n numbers
	switch key = strings.TrimSpace(key); key {
	case "MaxProcs":
		s.procs = max(n.count(key, value), 0)
	case "MaxNodes":
		s.nodes = max(n.count(key, value), 0)
	case "UnixStartTime":
		s.begin = max(n.seconds(key, value, latestTime), 0)
	}
}

func (s *swf) finish() {
	s.CPUs = cmp.Or(s.CPUs, s.procs, s.nodes)
	for i := range s.Jobs {
		s.Jobs[i].Submit += s.begin
	}
}

// readMachines returns the CPUs in a list of machines as the Alea simulator keeps beside a log, or 0 if there is none.
func readMachines(path string) (cpus int, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	err = eachLine(path, file, func(line string) error {
		if strings.ContainsAny(line[:1], ";#") {
			return nil
		}
		fields := strings.Fields(line)
		if len(fields) < 4 {
			return errors.New("a line must give an id, a name, the number of nodes and the CPUs of each")
		}
		var n numbers
		nodes, each := n.count("the number of nodes", fields[2]), n.count("the number of CPUs", fields[3])
		if cpus += nodes * each; n.err == nil && (nodes < 1 || each < 1 || cpus > MostCPUs) {
			return fmt.Errorf("there cannot be %d nodes of %d CPUs", nodes, each)
		}
		return n.err
	})
	return cpus, err
}
