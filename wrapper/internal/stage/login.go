package stage

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/environ"
)

// listVariables needs no GNU env, which a laptop may lack. It lists a function, without its body, if a script has it.
const listVariables = `for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done
for name in $("$BASH" -c 'compgen -A function' 2>/dev/null); do printf 'BASH_FUNC_%s%%%%=\0' "$name"; done`

// siteFiles reads what a login reads before the user's own files.
const siteFiles = `{ set -a; [[ ! -r /etc/environment ]] || . /etc/environment; set +a
. /etc/profile; } </dev/null >/dev/null 2>&1
`

// A login is the environment of a fresh login on this machine.
type login struct {
	env []string
	// site is the part that the site's files set, or modules.
	site environ.Set
}

// loginEnvironment keeps a login for a while.
type loginEnvironment struct {
	mu     sync.Mutex
	login  login
	readAt time.Time
}

func (l *loginEnvironment) get(ctx context.Context) (login, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.readAt) < 10*time.Minute {
		return l.login, nil
	}
	fresh, err := readLogin(ctx)
	if err == nil {
		l.login, l.readAt = fresh, time.Now()
	}
	return fresh, err
}

func readLogin(ctx context.Context) (fresh login, err error) {
	// These two are the user's choice, which the agent has only inherited.
	start := slices.DeleteFunc(site.NeutralEnvironment(), func(pair string) bool {
		return strings.HasPrefix(pair, "LANG=") || strings.HasPrefix(pair, "TZ=")
	})
	whole, plain := remote.NewPool(remote.Local(start)), remote.NewLocalPool(start)
	defer whole.Close()
	defer plain.Close()
	list := func(runner remote.Runner, script string) []string {
		var listing []byte
		if err == nil {
			listing, err = remote.Output(ctx, runner, remote.Command{Script: script, Patience: softwarePatience})
		}
		return strings.Split(string(listing), "\x00")
	}
	fresh.env = list(whole, listVariables)
	fresh.site = environ.Parse(list(plain, "bash -c "+shell.Quote(siteFiles+listVariables)))
	if ofModules := environ.Parse(fresh.env); ofModules["LOADEDMODULES"] != "" {
		purged := environ.Parse(list(whole, "module purge >/dev/null 2>&1\n"+listVariables))
		maps.DeleteFunc(ofModules, func(name, value string) bool { return purged[name] == value })
		maps.Copy(fresh.site, ofModules)
	}
	return fresh, err
}
