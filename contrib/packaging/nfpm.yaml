# build.sh runs nfpm with this, from inside a built tree.
name: jobrace
arch: ${JOBRACE_ARCH}
version: ${JOBRACE_VERSION}
version_schema: none
section: science
maintainer: ${JOBRACE_MAINTAINER}
license: MIT
description: |
  Race a batch job across clusters; the first to start it runs it
  The stand-ins for sbatch and condor_submit are in /usr/lib/jobrace/bin, and
  serve only the users who put that folder first on PATH.
depends: [bash]
overrides:
  deb: {depends: [bash], recommends: [openssh-client], suggests: [rsync]}
  rpm: {depends: [bash], recommends: [openssh-clients], suggests: [rsync]}

# Nothing here bears the name of a scheduler's command in a folder that is on PATH.
contents:
  - {type: dir, dst: /usr/lib/jobrace}
  - {type: tree, src: bin, dst: /usr/lib/jobrace/bin}
  - {type: tree, src: libexec, dst: /usr/lib/jobrace/libexec}
  - {type: symlink, src: ../lib/jobrace/bin/jobrace, dst: /usr/bin/jobrace}
  - {type: tree, src: share/jobrace, dst: /usr/share/jobrace}
  - {type: tree, src: share/doc/jobrace, dst: /usr/share/doc/jobrace}
  - {src: share/man/man1/*.1, dst: /usr/share/man/man1/}
  - {src: share/bash-completion/completions/jobrace, dst: /usr/share/bash-completion/completions/jobrace}
  - {src: share/fish/vendor_completions.d/jobrace.fish, dst: /usr/share/fish/vendor_completions.d/jobrace.fish}
  - {src: share/zsh/site-functions/_jobrace, dst: /usr/share/zsh/vendor-completions/_jobrace, packager: deb}
  - {src: share/zsh/site-functions/_jobrace, dst: /usr/share/zsh/site-functions/_jobrace, packager: rpm}
  - {src: share/jobrace/service/jobrace.service, dst: /usr/lib/systemd/user/jobrace.service}
