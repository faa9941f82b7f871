package site

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// Fact returns the output of a script whose answer, once it has one, is taken not to change.
// Callers that come together wait for the first, and ask for themselves only if that gets no answer.
func (s *Site) Fact(ctx context.Context, name, script string) (string, error) {
	if known := s.KnownFact(name); known != "" {
		return known, nil
	}
	asked := make(chan struct{})
	if first, waits := s.asking.LoadOrStore(name, asked); waits {
		select {
		case <-first.(chan struct{}):
		case <-ctx.Done():
		}
	} else {
		defer close(asked)
		defer s.asking.Delete(name)
	}
	if known := s.KnownFact(name); known != "" {
		return known, nil
	}
	output, err := remote.Text(ctx, s, script)
	if err == nil && len(output) > 0 {
		s.facts.Store(name, output)
	}
	return output, err
}

// Expand fills in ~ and variables from the cluster's login environment. No shell sees the text.
func (s *Site) Expand(ctx context.Context, configured string) (string, error) {
	text := configured
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	var failure error
	expanded := os.Expand(text, func(name string) string {
		value, err := os.Getenv(name), error(nil)
		if s.SSH != "" && shell.IsName(name) {
			value, err = s.Fact(ctx, "$"+name, `printf %s "$`+name+`"`)
		}
		if err == nil && (value == "" || !shell.IsName(name)) {
			err = fmt.Errorf("$%s is not set there, so %q in the federation file names no folder", name, configured)
			err = backend.Refused(err)
		}
		if failure == nil {
			failure = err
		}
		return value
	})
	if failure != nil {
		return "", failure
	}
	if !path.IsAbs(expanded) {
		err := fmt.Errorf("%q in the federation file is %q there, which is not an absolute path", configured, expanded)
		return "", backend.Refused(err)
	}
	return path.Clean(expanded), nil
}

// KnownFact returns what Fact has been answered under that name, if anything.
func (s *Site) KnownFact(name string) string {
	known, _ := s.facts.Load(name)
	text, _ := known.(string)
	return text
}
