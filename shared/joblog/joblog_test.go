package joblog

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	second = time.Second

	swfJobs = `  1  100  5  60  4 -1 -1  4  600 -1 1  7 1 -1 -1 -1 -1 -1
  2   40 -1 900 -1 -1 -1  2  300 -1 0  8 1 -1 -1 -1 -1 -1
  3  120  0  -1  4 -1 -1  4  600 -1 5  7 1 -1 -1 -1 -1 -1
  4  130  0 7.5  1 -1 -1  1   -1 -1 1 -1 1 -1 -1 -1 -1 -1
  4  130  0   3  1 -1 -1  1   -1 -1 2 -1 1 -1 -1 -1 -1 -1
`
	swfLog = "; Computer: a toy\n; MaxNodes: 2\n; MaxProcs: 8\n;\n" + swfJobs

	sacctHeader = "JobID|User|Eligible|Start|End|NCPUS|Timelimit\n"
	sacctJob    = "11|ada|2026-03-01T10:00:00|2026-03-01T10:00:30|2026-03-01T10:10:30|4|1-00:00:00\n"
	sacctLog    = sacctHeader + sacctJob +
		`11.batch||2026-03-01T10:00:30|2026-03-01T10:00:30|2026-03-01T10:10:30|4|
12_1|bo|2026-03-01T10:01:00|2026-03-01T10:01:00|2026-03-01T10:01:00|2|UNLIMITED
12_[2-9]|bo|2026-03-01T10:01:00|Unknown|Unknown|2|UNLIMITED
13|bo|Unknown|None|2026-03-01T10:03:00|0|Partition_Limit
15|bo|2099-01-01T00:00:00|None|2026-03-01T10:03:00|0|05:00
14|ada|2026-03-01T10:04:00|2026-03-01T10:05:00|Unknown|1|05:00
`
)

func readText(text string, cpus int) (Log, error) { return read("log", strings.NewReader(text), cpus) }

func expectLog(t *testing.T, text string, want Log) {
	t.Helper()
	got, err := readText(text, 0)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func zipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	writer.Close()
	return packed.String()
}

func march(clock string) time.Duration {
	at, _ := time.ParseInLocation(time.DateTime, "2026-03-01 "+clock, time.Local)
	return time.Duration(at.UnixNano())
}

func TestBothFormatsAreReadHoweverTheyWereSaved(t *testing.T) {
	for text, want := range map[string]Log{
		swfLog: {"log", []Job{
			{"8", 2, 40 * second, -second, 900 * second, 900 * second},
			{"7", 4, 100 * second, 5 * second, 60 * second, 600 * second},
			{"", 1, 130 * second, 0, 7500 * time.Millisecond, 900 * second},
		}, 8, []string{"records left out: 1 that are parts of other jobs, 1 that did not run"}},
		sacctLog: {"log", []Job{
			{"ada", 4, march("10:00:00"), 30 * second, 600 * second, 24 * time.Hour},
			{"bo", 2, march("10:01:00"), 0, second, 600 * second},
		}, 6, []string{
			"its size is taken to be the 6 CPUs of its busiest moment; --cpus gives the true one",
			"records left out: 1 that are steps of other jobs, 3 that did not run, 1 that have not ended",
		}},
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{
			text, strings.ReplaceAll(text, "\n", "\r\n"), "\ufeff" + text, utf16, zipped(text),
			"\n" + strings.ReplaceAll(text, "\n", " \n\n"), strings.TrimSpace(text),
			strings.ReplaceAll(text, " ", "\t"), strings.ReplaceAll(text, "|", " | "),
		} {
			expectLog(t, saved, want)
		}
	}
}

func TestSacctMayGiveOtherColumnsAndSeveralPeriods(t *testing.T) {
	want, _ := readText(sacctHeader+sacctJob, 0)
	expectLog(t, "State|TimelimitRaw|AllocCPUS|End|Start|Submit|User|JobIDRaw|\n"+
		"FAILED|1440|4|2026-03-01T10:10:30|2026-03-01T10:00:30|2026-03-01T10:00:00|ada|11|\n", want)
	want.Notes = append(want.Notes, "records left out: 1 that are listed twice")
	expectLog(t, strings.Repeat(sacctHeader+sacctJob, 2), want)
}

func TestAJobFromBeforeSacctsPeriodCountsFromItsBeginning(t *testing.T) {
	log, err := readText(sacctHeader+sacctJob+
		"5|bo|2026-01-01T00:00:00|2026-02-20T00:00:00|2026-03-01T12:10:30|2|30-00:00:00\n", 8)
	want := Job{"bo", 2, march("09:10:30"), 0, 3 * time.Hour, 30 * 24 * time.Hour}
	if err != nil || log.Jobs[0] != want || len(log.Notes) != 1 {
		t.Errorf("%+v, %v", log, err)
	}
}

func TestTheSizeComesFromTheCallerTheMachinesTheHeaderOrThePeak(t *testing.T) {
	for _, c := range []struct {
		text, machines string
		given, want    int
	}{
		{swfLog, "0 big 3 10 1 64\n", 5, 5},
		{swfLog, "0\tbig\t3\t10\t1\t64\r\n1\tsmall\t2\t4\t1\t64", 0, 38},
		{swfLog, "", 0, 8},
		{"; MaxNodes: 9\n" + swfJobs, "", 0, 9},
		{strings.ReplaceAll(swfJobs, "\n", " {1,2} more columns\n"), "", 0, 7},
	} {
		path := filepath.Join(t.TempDir(), "log.swf")
		for name, text := range map[string]string{path: c.text, path + ".machines": c.machines} {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if log, err := Read(path, c.given); err != nil || log.CPUs != c.want || len(log.Jobs) != 3 {
			t.Errorf("%+v gives %+v, %v", c, log, err)
		}
	}
}

func TestMistakesAreNamedWithTheirLines(t *testing.T) {
	inSWF := func(from, to string) string { return strings.Replace(swfLog, from, to, 1) }
	inSacct := func(from, to string) string { return strings.Replace(sacctLog, from, to, 1) }
	for text, want := range map[string]string{
		"\n":                                           "log is empty",
		"; MaxProcs: 8\n":                              "log has no job",
		sacctHeader:                                    "log has no job",
		"BZh91AY\x00\x01":                              "log is not text",
		zipped(swfLog)[:90]:                            "cannot read log: unexpected EOF",
		strings.ReplaceAll(swfLog, "\n", "\r"):         "log:1: a line ends in a carriage return alone",
		swfLog + "5 140 0 10\n":                        "log:10: a job in the Standard Workload Format has 18 fields",
		inSWF("7.5", "7,5"):                            `log:8: the run time (field 4) is "7,5", which is not a number`,
		inSWF("7.5", "NaN"):                            `log:8: the run time (field 4) is "NaN", which is not a number`,
		inSWF("100", "1e18"):                           "log:5: the submit time (field 2) is 1e18, which is more than",
		inSWF("60  4", "60 4.5"):                       "(field 5) is 4.5, which is not a whole number",
		"; MaxProcs: 1\n" + swfJobs[:58]:               "to replay; records left out: 1 that need more than its 1",
		strings.ReplaceAll(sacctLog, "|", "  "):        "nor the output of `sacct -aXP",
		sacctJob:                                       "log:1: the first line names no column JobID",
		inSacct("NCPUS", "NNodes"):                     "log:1: the first line names no column NCPUS",
		inSacct("ada", "a|da"):                         "log:2: the header has 7 fields, and this line has 8",
		inSacct("2026-03-01T10:00:30", "Ystday 10:00"): `log:2: Start is "Ystday 10:00", and not a time`,
		inSacct("1-00:00:00", "1 day"):                 `log:2: Timelimit is "1 day", and not a time limit`,
	} {
		if _, err := readText(text, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(swfLog)
	f.Add(sacctLog)
	f.Fuzz(func(t *testing.T, text string) {
		log, _ := readText(text, 0)
		for _, j := range log.Jobs {
			if j.CPUs < 1 || j.CPUs > log.CPUs || j.Submit < 0 || j.Run <= 0 || j.Limit < j.Run {
				t.Fatalf("%+v", j)
			}
		}
	})
}
