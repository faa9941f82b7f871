//go:build testbed

package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"jobrace/shared/shell"
)

// A terminal is a tmux window on the user's site, with an interactive shell in it.
type terminal struct {
	*user
	socket string
	// typed counts the commands, each of which is followed by a prompt with its number and status.
	typed int
}

// openTerminal starts the shell after the given commands, such as those of environment.
func (u *user) openTerminal(width int, before string) *terminal {
	t := &terminal{user: u, socket: "/tmp/tmux-" + rand.Text()[:8]}
	const start = `LANG=C.UTF-8 tmux -u -S %s new-session -d -x %d -y 60 "env PS1='<\#:\$?> ' bash --norc"`
	u.on(u.site, before+fmt.Sprintf(start, t.socket, width))
	u.Cleanup(func() { u.Do("", "on", u.site, "tmux -S "+t.socket+" kill-server") })
	t.see(`<1:0>`)
	return t
}

func (t *terminal) tmux(words ...string) string {
	t.Helper()
	return t.on(t.site, shell.Join(append([]string{"tmux", "-S", t.socket}, words...)...))
}

// answer types a line.
func (t *terminal) answer(line string) { t.tmux("send-keys", "-l", line, ";", "send-keys", "Enter") }

// start types a command on a clear screen.
func (t *terminal) start(command string) {
	t.typed++
	t.answer(`printf '\e[H\e[2J'; ` + command)
}

// see waits until the screen matches, and returns it.
func (t *terminal) see(pattern string) (screen string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log("the screen:\n" + screen)
		}
	}()
	wanted := regexp.MustCompile("(?m)" + pattern)
	t.await(pattern+" on the screen", func() bool {
		screen = strings.TrimRight(t.tmux("capture-pane", "-p"), "\n")
		return wanted.MatchString(screen)
	})
	return screen
}

// finish waits for the command to end with that status, and returns what it left on the screen.
func (t *terminal) finish(status int) string {
	t.Helper()
	screen := t.see(fmt.Sprintf(`<%d:\d+>`, t.typed+1))
	output, right := strings.CutSuffix(screen, fmt.Sprintf("<%d:%d>", t.typed+1, status))
	if !right {
		t.Fatalf("want status %d:\n%s", status, screen)
	}
	return output
}

func (t *terminal) do(command string) string { t.Helper(); t.start(command); return t.finish(0) }

func (u *user) expectMatch(text string, patterns ...string) {
	u.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			u.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}
