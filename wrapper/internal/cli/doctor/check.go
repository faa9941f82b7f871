// Package doctor checks an installation and its clusters, and gives each failure a remedy.
package doctor

// A Level is how a check went.
type Level string

// The levels. A warning does not keep jobs from racing.
const (
	Passed  Level = "ok"
	Warning Level = "warning"
	Failed  Level = "failed"
)

// A Check is one result. Its JSON is a public interface.
type Check struct {
	// Cluster is empty for a check of this machine.
	Cluster string `json:"cluster"`
	Subject string `json:"check"`
	Level   Level  `json:"result"`
	Text    string `json:"text"`
	Remedy  string `json:"remedy,omitempty"`
}

// Judge returns a check that has failed, with the remedy, if there is an error, and else has passed with the text.
func Judge(subject, text string, err error, remedy string) Check {
	if err != nil {
		return Check{Subject: subject, Level: Failed, Text: err.Error(), Remedy: remedy}
	}
	return Check{Subject: subject, Level: Passed, Text: text}
}

func warning(subject, text, remedy string) Check {
	return Check{Subject: subject, Level: Warning, Text: text, Remedy: remedy}
}
