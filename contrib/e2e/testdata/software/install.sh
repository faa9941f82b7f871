#!/usr/bin/env bash
# usage: install.sh FOLDER PROJECT KIND...
# Installs ada's software in FOLDER, on the host, which has a network. It needs a mount namespace of its own, in
# which FOLDER becomes /home/ada, so that each tool records the paths that it would on her cluster.
set -euo pipefail
sources=$(realpath -m "${BASH_SOURCE[0]}/..")
folder=$1 project=/home/ada/$2
python=python=3.13 numpy=(numpy 'libblas=*=*openblas')

create() { micromamba create --yes --quiet --always-copy --override-channels --channel conda-forge --prefix "$@"; }

# program NAME puts a program of conda-forge in ~/.local/bin, as its makers' installer would.
program() {
  create "$work"/tools "$1"
  install -D "$work/tools/bin/$1" "/home/ada/.local/bin/$1"
}

conda() {
  local six
  create /home/ada/miniforge3 "$python" conda
  create /home/ada/miniforge3/envs/sci "$python" "${numpy[@]}" pip
  create /home/ada/envs/json jq
  mkdir -p /home/ada/code/fast
  cp "$sources"/{fast.c,setup.py} /home/ada/code/fast
  /home/ada/miniforge3/envs/sci/bin/pip install --quiet --editable /home/ada/code/fast
  # A package for her to add later.
  create "$work"/six "$python" six
  six=$(/home/ada/envs/json/bin/jq --raw-output .extracted_package_dir "$work"/six/conda-meta/six-*)
  tar -C "$six" -cjf "${six##*/}.tar.bz2" info site-packages
}

mamba() {
  install -D "$(command -v micromamba)" /home/ada/.local/bin/micromamba
  create /home/ada/micromamba/envs/small "$python" "${numpy[@]}"
}

pixi() {
  program pixi
  /home/ada/.local/bin/pixi init --quiet "$project"
  /home/ada/.local/bin/pixi add --quiet --manifest-path "$project" "$python" "${numpy[@]}"
  /home/ada/.local/bin/pixi task add --quiet --manifest-path "$project" solve 'python solve.py'
}

# The site's own Python installs these.
wheels() {
  program uv
  create "$work"/pip "$python" pip
  "$work"/pip/bin/pip download --quiet --dest /home/ada/wheels pip numpy six==1.17.0 huggingface_hub
  "$work"/pip/bin/pip download --quiet --dest /home/ada/wheels six==1.16.0
}

model() {
  "$work"/pip/bin/pip install --quiet --no-index --find-links /home/ada/wheels huggingface_hub
  HF_HOME=/home/ada/.cache/huggingface "$work"/pip/bin/hf download --quiet distilbert/distilgpt2 config.json
}

# The site's own Python makes a virtual environment of this.
cylc() {
  create "$work"/pip "$python" pip
  "$work"/pip/bin/pip install --quiet --ignore-installed --no-deps --no-warn-script-location \
    --prefix /home/ada/envs/cylc --requirement "$sources"/../cylc/requirements.txt
  sed -i '1s|.*|#!/home/ada/envs/cylc/bin/python|' /home/ada/envs/cylc/bin/*
}

# build NAME [OPTION...] installs greet in ~/opt/NAME.
build() {
  local at=/home/ada/opt/$1
  mkdir -p "$at"/{bin,lib,share}
  echo hello from a file >"$at/share/greeting"
  gcc -shared -fPIC -DLIBRARY "${@:2}" -o "$at/lib/libgreet.so" "$sources/greet.c"
  gcc -o "$at/bin/greet" "$sources/greet.c" -L"$at/lib" -lgreet -Wl,-rpath,"$at/lib"
}

prefix() {
  build greet
  build fixed -DGREETING='"/home/ada/opt/fixed/share/greeting"'
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/home/ada"
mount -t overlay -o "lowerdir=$work/home:/home" overlay /home
mount --bind "$folder" /home/ada
mkdir -p "$project"
cd /home/ada
for kind in "${@:3}"; do "$kind"; done
chown -hR 2000:2000 /home/ada
