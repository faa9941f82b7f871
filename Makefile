PREFIX ?= $(HOME)/.local
LUA_LANGUAGE_SERVER ?= lua-language-server
GOLANGCI_LINT ?= $(firstword $(wildcard $(shell go env GOPATH)/bin/golangci-lint) golangci-lint)

# The linter finds cached results by content, but they hold absolute paths. With another checkout's results
# it would look for nolint comments in that checkout's files, so each checkout has a cache of its own.
LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jobrace-lint$(CURDIR)

# These print and filter names that end in NUL. A shell file is known by its ending or its first line.
LIST_FILES = find . \( -path ./.git -o -path ./build \) -prune -o -type f -print0
KEEP_SHELL_FILES = xargs -0 sh -c 'for file; do case $$file in *.sh | *.bash) ;; \
	*) head -n 1 "$$file" | grep -Eaq "^\#!.*[/ ](ba|da|k)?sh( |$$)" || continue ;; \
	esac; printf "%s\0" "$$file"; done' sh

.PHONY: build packages install uninstall demo test test-arm64 fuzz lint generate clean

build:
	./install.sh --prefix build/dist

packages:
	contrib/packaging/build.sh build/packages linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

install:
	./install.sh --prefix "$(PREFIX)"

uninstall:
	./install.sh --prefix "$(PREFIX)" --uninstall

demo: build
	build/dist/bin/jobrace demo

test:
	contrib/test.sh

test-arm64:
	contrib/arm64.sh -timeout 1h ./shared/... ./wrapper/... ./plugins/...

fuzz:
	contrib/fuzz.sh

lint:
	@unformatted=$$($(LIST_FILES) | grep -z '\.go$$' | xargs -0 gofmt -l) || exit; \
	test -z "$$unformatted" || { printf 'run gofmt -w on:\n%s\n' "$$unformatted" >&2; exit 1; }
	go vet -tags testbed ./...
	GOLANGCI_LINT_CACHE="$(LINT_CACHE)" $(GOLANGCI_LINT) run ./...
	@echo shellcheck; $(LIST_FILES) | $(KEEP_SHELL_FILES) | xargs -0 shellcheck --external-sources
	$(LUA_LANGUAGE_SERVER) --check contrib/slurm --checklevel Hint --logpath "$(LINT_CACHE)/lua"

generate:
	go generate ./...

clean:
	rm -rf build
