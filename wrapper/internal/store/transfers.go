package store

import (
	"encoding/json"
	"os"
	"strings"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

// A Transfer asks the agent to move some of a running job's files. Only the agent can keep that apart from the job's
// other transfers.
type Transfer struct {
	Push bool `json:"push,omitempty"`
	// Paths are absolute. A pull without any is of all the job's files.
	Paths []string `json:"paths,omitempty"`
	// Asked is when the user asked. Follows says that the pull is one of a series.
	Asked   time.Time `json:"asked"`
	Follows bool      `json:"follows,omitempty"`
}

// Transferred is the agent's answer.
type Transferred struct {
	// NotRunning says that no job has files on another machine for that race.
	NotRunning bool     `json:"not_running,omitempty"`
	Brought    []string `json:"brought,omitempty"`
	Left       []string `json:"left,omitempty"`
	Failure    string   `json:"failure,omitempty"`
}

// A TransferRequest stands until it is answered or withdrawn, so that the next agent takes it up if this one dies.
type TransferRequest struct {
	Race  Race
	token string
}

func (t TransferRequest) name() string { return t.Race.Key + "@" + t.token }

func (t TransferRequest) file() string { return t.Race.store.file("transfers", t.name()) }

func (t TransferRequest) answerFile() string { return t.Race.file("answer." + t.token) }

// AskToTransfer leaves a request.
func (r Race) AskToTransfer(transfer Transfer) (TransferRequest, error) {
	request := TransferRequest{r, NewToken()}
	encoded, err := json.Marshal(transfer)
	if err != nil {
		return request, err
	}
	return request, r.store.put("transfers", request.name(), string(encoded))
}

// TransferRequests returns those that stand.
func (s Store) TransferRequests() (requests []TransferRequest) {
	for _, name := range s.list("transfers") {
		key, token, _ := strings.Cut(name, "@")
		requests = append(requests, TransferRequest{s.Race(key), token})
	}
	return requests
}

// Read returns what is asked for.
func (t TransferRequest) Read() (transfer Transfer, err error) {
	encoded, err := os.ReadFile(t.file())
	if err == nil {
		err = json.Unmarshal(encoded, &transfer)
	}
	return transfer, err
}

// Answer ends the request.
func (t TransferRequest) Answer(answer Transferred) error {
	defer os.Remove(t.file())
	encoded, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return atomicfile.Write(t.answerFile(), encoded)
}

// Answered returns the answer, once the request has ended.
func (t TransferRequest) Answered() (answer Transferred, ended bool) {
	if atomicfile.Revalidate(t.Race.store.file("transfers")); exists(t.file()) {
		return answer, false
	}
	atomicfile.Revalidate(t.Race.file(""))
	if encoded, err := os.ReadFile(t.answerFile()); err != nil || json.Unmarshal(encoded, &answer) != nil {
		answer.Failure = "the agent could not store its answer; see " + t.Race.store.Log()
	}
	return answer, true
}

// Withdraw removes the request and its answer. The agent then stops what it has begun.
func (t TransferRequest) Withdraw() {
	os.Remove(t.file())
	os.Remove(t.answerFile())
}
