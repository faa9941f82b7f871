package race

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
)

var rewrite = flag.Bool("rewrite", false, "write the transcripts anew, to be reviewed as a diff")

// TestTranscripts replays testdata. A line at the margin is an event or a comment; the indented lines
// after an event are the effects that it starts (+) and ends (-). Poll, Listen, WatchOutput and Wake only
// observe, and are left out. Attempts go by TARGET.TRY.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := player{T: t, folders: map[string]string{}, searches: map[string]Search{}}
			p.now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					p.out.WriteString(line)
					p.play(strings.Fields(line))
				}
			}
			if *rewrite {
				if err := os.WriteFile(file, []byte(p.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), p.out.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

type player struct {
	*testing.T
	state   State
	effects []Effect
	claims  []Claim
	folders map[string]string
	// searches holds the one that was last answered for each folder.
	searches map[string]Search
	now      time.Time
	out      strings.Builder
}

const folderPrefix = "/attempts/r."

var folderSuffix = regexp.MustCompile(`-[0-9a-f]{7}`)

func (p *player) folder(attempt string) string {
	for _, a := range p.state.Attempts {
		p.folders[folderSuffix.ReplaceAllString(a.Folder, "")] = a.Folder
	}
	if folder, known := p.folders[folderPrefix+attempt]; known {
		return folder
	}
	return folderPrefix + attempt
}

func (p *player) play(words []string) {
	if len(words) == 0 || words[0] == "#" {
		return
	}
	words = append(words, "", "")
	folder, rest := p.folder(words[1]), strings.TrimSpace(strings.Join(words[2:], " "))
	target, _ := strconv.Atoi(strings.Split(words[1], ".")[0])
	switch words[0] {
	case "race":
		rules := Rules{Token: "r", HeadStart: 5 * time.Second, GateTimeout: time.Minute}
		rules.Placeholder, rules.HomeOut = !slices.Contains(words, "no-placeholder"), slices.Contains(words, "home-out")
		rules.Retries = slices.Contains(words, "retries")
		home := Home{Cluster: "alpha", Status: job.Status{Handle: job.Handle{ID: "1"}}}
		if slices.Contains(words, "remote") {
			home.Place, home.Status.Folder = &placement.Placement{Spool: "/"}, p.folder("home")
		}
		p.state = New(rules, home, []Target{{Cluster: "beta"}, {Cluster: "gamma"}}, p.now)
		if set := settingsFrom(words); set["array"] != "" {
			array := job.Array{Indices: set.tasks("array"), Throttle: set.number("throttle")}
			p.state = NewArray(p.state, array, []int{1, 1})
		}
		p.step(Resumed{})
	case "restart":
		p.state, p.effects = throughDisk(p.T, p.state), nil
		p.step(Resumed{Claims: p.claims})
	case "wait":
		pause, _ := time.ParseDuration(words[1])
		p.now = p.now.Add(pause)
		p.step(Tick{})
	case "home":
		p.step(Reported{Target: AtHome, Status: statusFrom(words[1:]), AsOf: p.now})
	case "parked":
		p.step(Parked{Claim: len(p.claims), Status: statusFrom(words[1:])})
	case "reparked":
		p.step(Reparked{Status: statusFrom(words[1:])})
	case "stay-home":
		p.step(StayHomeAsked{Reason: strings.TrimSpace(words[1] + " " + rest)})
	case "unparked":
		p.step(Unparked{Status: statusFrom(words[1:])})
	case "prepared":
		p.step(Prepared{Target: target, Place: placement.Placement{Spool: "/"}})
	case "rebuffed", "refused":
		p.step(EntryFailed{Target: target, Reason: rest, Final: words[0] == "refused"})
	case "submitted":
		p.step(Submitted{Folder: folder, Job: rest})
	case "answer-lost":
		p.step(Submitted{Folder: folder, Reason: rest})
	case "job":
		status := statusFrom(words[3:])
		status.Handle = job.Handle{ID: words[2], Folder: folder}
		p.step(Reported{Target: target, Status: status, AsOf: p.now})
	case "found", "found-again":
		if words[0] == "found" {
			p.searches[folder] = p.underWay("search", words[1]).(Search)
		}
		found := Found{Search: p.searches[folder]}
		for _, id := range strings.Fields(rest) {
			found.Jobs = append(found.Jobs, job.Status{Handle: job.Handle{ID: id}, State: job.Pending})
		}
		p.step(found)
	case "links":
		p.step(Signalled{Folder: folder, Signals: signalsFrom(words[2:])})
	case "fetched":
		p.step(Fetched{Folder: folder, Signals: signalsFrom(words[2:])})
	case "other-agent-claims":
		p.claims = append(p.claims, Claim{Target: target, Job: words[2], Folder: folder})
	case "cancel-sent":
		cancel := p.underWay("cancel", words[1]).(Cancel)
		p.step(CancelSent{Where: cancel.Where, Jobs: cancel.Jobs})
	case "stalled":
		text := strings.TrimSpace(strings.Join(words[3:], " "))
		p.step(Stalled{Effect: p.underWay(words[2], words[1]), Text: text})
	case "lingers":
		left, _ := time.ParseDuration(words[1])
		p.step(Lingered{Left: left})
	case "accounted":
		p.step(Accounted{Removed: p.underWay("account", "home").(Account).Removed})
	case "status":
		p.showStatus()
	default:
		event, known := map[string]Event{
			"refreshed": Refreshed{Folder: folder}, "missing": FolderMissing{folder}, "swept": Swept{folder},
			"user-cancels": CancelAsked{}, "finished": Finished{},
		}[words[0]]
		if !known {
			event = p.arrayEvent(words)
		}
		p.step(event)
	}
}

func (p *player) underWay(action string, attempt string) Effect {
	for _, effect := range p.effects {
		on := effect.On()
		if Name(effect) == action && (on.Folder == p.folder(attempt) || attempt == "home" && on.Target == AtHome) {
			return effect
		}
	}
	p.Fatalf("no %s is under way for %s, after:\n%s", action, attempt, p.out.String())
	return nil
}

func (p *player) step(event Event) {
	before := p.effects
	p.state, p.effects = Step(p.state, p.now, event)
	p.list("-", before, p.effects)
	p.list("+", p.effects, before)
	if len(p.effects) == 0 {
		p.out.WriteString("  settled\n")
	}
	for _, e := range p.effects {
		if e, claims := e.(TakeClaim); claims {
			if e.Number > len(p.claims) {
				p.claims = append(p.claims, e.Claim)
			}
			p.step(Claimed{Claims: p.claims})
			return
		}
	}
}

func (p *player) list(sign string, these, notThose []Effect) {
	for _, e := range these {
		observes := slices.Contains([]string{"poll", "listen", "watchoutput", "wake"}, Name(e))
		if !observes && !slices.Contains(notThose, e) {
			fmt.Fprintln(&p.out, " ", sign, folderNoise.ReplaceAllString(Describe(e), ""))
		}
	}
}

var folderNoise = regexp.MustCompile(`(target=\d+ )?` + folderPrefix + `|` + folderSuffix.String())

func (p *player) showStatus() {
	s := p.state.Summary()
	code := ""
	if s.ExitCode != nil {
		code = fmt.Sprint("exit ", *s.ExitCode)
	}
	lines := [][]string{{s.State, s.Winner, code, s.Reason}}
	for _, sibling := range s.Siblings {
		lines = append(lines, []string{sibling.Cluster + ":", sibling.JobID, sibling.State, sibling.Reason})
	}
	for _, line := range lines {
		fmt.Fprintln(&p.out, " ", strings.Join(strings.Fields(strings.Join(line, " ")), " "))
	}
}

func statusFrom(words []string) job.Status {
	status := job.Status{State: job.State(words[0]), Parked: slices.Contains(words, "parked")}
	status.IDReused, status.Loose = slices.Contains(words, "reused"), slices.Contains(words, "loose")
	status.Awaited.Success = slices.Contains(words, "awaited")
	status.Started = status.State == job.Running || slices.Contains(words, "started")
	if slices.Contains(words, "held") {
		status.Blocked = "held"
	}
	return status
}

func signalsFrom(words []string) (s gate.Signals) {
	for _, word := range words {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "ready":
			s.Ready = value
		case "verdict":
			s.Verdict = value
		case "start":
			s.Start = value
		case "exit":
			s.Runs = 1
			s.ExitCode, _ = strconv.Atoi(value)
		}
	}
	return s
}

func throughDisk(t *testing.T, s State) (loaded State) {
	data, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(data, &loaded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}
