package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
)

// Version is the latest of record.json and state.json. Fields may be added without changing it.
const Version = 2

// ErrNewerFormat marks a race that a later release wrote, and that this one must leave alone.
var ErrNewerFormat = errors.New("it was written by a newer jobrace")

// A Record is a submission. It holds a copy of the federation, so editing the file cannot strand a sibling.
type Record struct {
	Version     int                   `json:"version"`
	SubmittedAt time.Time             `json:"submitted_at"`
	Federation  federation.Federation `json:"federation"`
	Job         job.Job               `json:"job"`
	// ReadBack says that Job is what home's scheduler has made of the submission.
	ReadBack bool `json:"read_back,omitempty"`
	// Send and Fetch are the project's and the job's own entries, as absolute paths at home. Unlike the federation's,
	// they never let a credential or a dot-file of the user's home folder go.
	Send  []string `json:"send,omitempty"`
	Fetch []string `json:"fetch,omitempty"`
	// IsDistant says that home is another machine, whose files this one does not see.
	IsDistant bool `json:"distant,omitempty"`
	// Parents are the jobs whose files it may need, if home is distant.
	Parents []Parent `json:"parents,omitempty"`
	// MaySubmit says that it may submit other jobs on a distant home, whose files must come back too.
	MaySubmit bool `json:"may_submit,omitempty"`
	// Foreign names the variables that a job on a peer has set for this one. No process at home may get them.
	Foreign []string `json:"foreign,omitempty"`
	// Named lists the variables that go to peers whatever they look like.
	Named   []string      `json:"named,omitempty"`
	Rules   race.Rules    `json:"rules"`
	Home    race.Home     `json:"home"`
	Targets []race.Target `json:"lanes,omitempty"`
	// Call is missing from the records of earlier releases.
	Call *Invocation `json:"call,omitempty"`
	// StaysHome says why no peer is entered, if none is.
	StaysHome string `json:"stays_home,omitempty"`
	// SSHAgent is the submitter's SSH_AUTH_SOCK, which may be newer than the agent's own.
	SSHAgent string   `json:"ssh_agent,omitempty"`
	EventLog EventLog `json:"journal,omitzero"`
}

// Ground returns the one cluster for a job that works together with others: home, whose job may start at any moment,
// or if the user has left home out, the first of the chosen.
func (r Record) Ground() string {
	for _, target := range r.Targets {
		if r.Rules.HomeOut && target.Out == "" {
			return target.Cluster
		}
	}
	return r.Home.Cluster
}

// An EventLog is a file on this machine in which home's scheduler logs the job's events, maybe among other jobs'.
type EventLog struct {
	File string `json:"file"`
	// From is its size at submission, and Marks are how the lines begin that are worth a query.
	From  int64    `json:"from,omitempty"`
	Marks []string `json:"marks"`
}

// NewToken returns a name for a race that is unique, and sorts by time.
func NewToken() string {
	return fmt.Sprintf("%s%06x", strconv.FormatInt(time.Now().UnixMicro(), 36), rand.IntN(1<<24))
}

// A Race is one race's folder.
type Race struct {
	Key   string
	store Store
}

// ID returns home's id for the job.
func (r Race) ID() string { return r.Key[:max(strings.LastIndexByte(r.Key, '-'), 0)] }

func (r Race) token() string { return r.Key[strings.LastIndexByte(r.Key, '-')+1:] }

// Compare orders races by their time of submission.
func (r Race) Compare(other Race) int { return strings.Compare(r.token(), other.token()) }

func (r Race) file(name string) string { return r.store.file("races", r.Key, name) }

func (r Race) marker() string { return r.store.file("active", r.Key) }

// Record reads the submission, less the script and the environment.
func (r Race) Record() (Record, error) {
	var record Record
	if err := r.read("record.json", &record); err != nil {
		return Record{}, err
	}
	if err := record.check(); err != nil {
		return Record{}, DamagedError{r.file("record.json"), err}
	}
	return record, nil
}

// Amend replaces the record with one whose job has been read back.
func (r Race) Amend(record Record) error {
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.file("record.json"), encoded)
}

// WholeJob returns the record's job with its script and environment, which last until the race is settled.
func (r Race) WholeJob(record Record) (job.Job, error) {
	script, err := os.ReadFile(r.file("script"))
	environ, envErr := os.ReadFile(r.file("environ"))
	j := record.Job
	j.Script, j.Env = script, split.At(string(environ), "\x00")
	return j, errors.Join(err, envErr)
}

// Flush makes the submission durable. The agent calls it before it acts on one.
func (r Race) Flush() {
	for _, name := range []string{"record.json", "script", "environ", "..", filepath.Join("..", "..", "active")} {
		atomicfile.Sync(r.file(name))
	}
}

func (r Race) read(name string, into any) error {
	data, err := os.ReadFile(r.file(name))
	if err != nil {
		return err
	}
	var header struct {
		Version int `json:"version"`
	}
	if err = json.Unmarshal(data, &header); err == nil && header.Version > Version {
		return fmt.Errorf("%s: %w", r.file(name), ErrNewerFormat)
	}
	if err = json.Unmarshal(data, into); err != nil {
		return DamagedError{r.file(name), err}
	}
	return nil
}

// A DamagedError names a file that was read and makes no sense.
type DamagedError struct {
	File  string
	Cause error
}

func (e DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.File, e.Cause) }

type storedState struct {
	Version int `json:"version"`
	race.State
}

// State returns the race's progress. If there is none, or it is damaged, the state is that at submission.
func (r Race) State(record Record) (race.State, error) {
	var stored storedState
	err := r.read("state.json", &stored)
	if err == nil && record.admits(stored.State) {
		stored.AddCodes()
		return stored.State, nil
	}
	if err == nil {
		err = DamagedError{r.file("state.json"), errors.New("it does not match the record")}
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return record.initial(), err
}

// Summary describes the race to its user.
func (r Race) Summary() (race.Summary, error) {
	record, err := r.Record()
	if errors.Is(err, os.ErrNotExist) && r.IsTask() {
		return r.summaryByArray()
	}
	if err != nil {
		return race.Summary{}, err
	}
	state, err := r.State(record)
	summary := state.Summary()
	summary.Name = record.Job.Name
	r.addCopies(summary)
	if summary.Reason == "" && record.StaysHome != "" {
		summary.Reason = "not raced: " + record.StaysHome
	}
	return summary, err
}

// EncodeState returns what SaveState takes, so that a caller can tell whether anything has changed.
func EncodeState(state race.State) ([]byte, error) {
	return json.Marshal(storedState{Version, state})
}

// SaveState stores the race's progress durably, unless the holder has lost the lease.
func (r Race) SaveState(by Holder, encoded []byte) error {
	return atomicfile.WriteVia(r.store.drafts(by), r.file("state.json"), encoded)
}

// SavePlace keeps where an attempt's files are, before it can be claimed, for the case that the state is lost.
func (r Race) SavePlace(folder string, place placement.Placement) error {
	encoded, err := json.Marshal(place)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.file("place."+filepath.Base(folder)), encoded)
}

// Place returns what SavePlace has kept.
func (r Race) Place(folder string) (place placement.Placement, err error) {
	encoded, err := os.ReadFile(r.file("place." + filepath.Base(folder)))
	if err == nil {
		err = json.Unmarshal(encoded, &place)
	}
	return place, err
}

// Claim proposes claim n. Claims then says whose it is.
func (r Race) Claim(n int, claim race.Claim) error {
	_, err := atomicfile.Decide(r.file(fmt.Sprint("claim.", n)), claim.String())
	return err
}

// Claims returns the claims that stand, in order.
func (r Race) Claims() ([]race.Claim, error) {
	var claims []race.Claim
	for {
		text, err := os.Readlink(r.file(fmt.Sprint("claim.", len(claims)+1)))
		if errors.Is(err, os.ErrNotExist) {
			return claims, nil
		}
		if err != nil {
			return nil, err
		}
		claim, err := race.ParseClaim(text)
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim)
	}
}

// HookFolder names the folder whose making shows that the race's `after_fetch` has begun.
func (r Race) HookFolder() string { return r.file("after_fetch") }

// IsActive reports whether the race needs an agent.
func (r Race) IsActive() bool { return exists(r.marker()) }

// AskToCancel leaves a request that the agent, this one or the next, will carry out.
func (r Race) AskToCancel() error { return touch(r.marker() + cancelSuffix) }

// ErrHomeLeftOut says that a job cannot stay home, because its user chose other clusters.
var ErrHomeLeftOut = errors.New("home is not among the clusters chosen for it")

func (r Race) stayHomeRequest() string { return r.store.file("stayhome", r.Key) }

// AskToStayHome leaves a request to withdraw all peers for good, so that home's job is a plain job.
// No peer gets a claim afterwards, but one that holds a claim already may still begin, and is then the winner.
// It does nothing to a settled race, and fails with ErrHomeLeftOut if home may not run the job.
func (r Race) AskToStayHome(reason string) error {
	record, err := r.Record()
	switch {
	case err != nil || !r.IsActive():
		return err
	case record.Rules.HomeOut:
		return ErrHomeLeftOut
	}
	return r.store.put("stayhome", r.Key, reason)
}

// AskedToStayHome returns the reason of such a request, or nothing if there is none.
func (r Race) AskedToStayHome() string {
	reason, err := os.ReadFile(r.stayHomeRequest())
	if err != nil {
		return ""
	}
	return cmp.Or(string(reason), "it was asked to stay home")
}

// StayHomeRequests returns the keys of the races that have such a request.
func (s Store) StayHomeRequests() []string {
	return s.list("stayhome")
}

// Settle marks the race as needing no agent, and drops the user's script and variables.
func (r Race) Settle() {
	marker := r.marker()
	files := []string{r.file("script"), r.file("environ"), r.stayHomeRequest(), marker + cancelSuffix, marker}
	for _, name := range files {
		os.Remove(name)
	}
}
