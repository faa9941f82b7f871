#!/usr/bin/env bash
# usage: install.sh FOLDER PREFIX
# Installs conda, Java, Nextflow and Snakemake's packages in FOLDER, which the sites see as PREFIX.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
folder=$1 prefix=$2

micromamba create --yes --quiet --prefix "$folder" --relocate-prefix "$prefix" \
  --override-channels --channel conda-forge python=3.13 conda=26.5.0 uv=0.12.21 openjdk=21.0.10
"$folder/bin/uv" pip install --quiet --python "$folder/bin/python" --target "$folder/snakemake" -r requirements.txt
MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn --batch-mode --quiet dependency:copy-dependencies \
  -DincludeScope=runtime -DoutputDirectory="$folder/nextflow"

# Only these are put on the sites' PATH.
mkdir "$folder/commands"
ln -s ../bin/conda "$folder/commands"
cat >"$folder/commands/nextflow" <<END
#!/bin/sh
NXF_OFFLINE=true exec $prefix/bin/java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \\
  --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED \\
  -cp '$prefix/nextflow/*' nextflow.cli.Launcher "\$@"
END
chmod +x "$folder/commands/nextflow"
