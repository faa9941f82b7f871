# shellcheck shell=bash
# Runs a job whose folder has come along in an archive. It unpacks that as work, and becomes the gate's script.
# When the job has ended, the gate runs it again, to move what has changed to changes, which HTCondor transfers.

scratch=${_CONDOR_SCRATCH_DIR:-$PWD}
cd -- "$scratch" || exit

list() { find work -mindepth 1 \( -type d -printf 'folder %P\0' -o -xtype f -printf '%s.%T@.%i %P\0' \); }

if [[ $1 == collect ]]; then
  [[ ! -s jobrace/notice ]] || cat jobrace/notice >&2
  chmod -R u+rX work
  list | LC_ALL=C sort -z | LC_ALL=C comm -z -23 - jobrace/before | cut -z -d ' ' -f 2- >jobrace/changed
  # HTCondor transfers no links, so they become the files that they name.
  cd work && tar -c -f - -h --hard-dereference --no-recursion --null --verbatim-files-from -T ../jobrace/changed | tar -x -p -m -f - -C ../changes
  exit
fi

if [[ $scratch == *[!-+./:@_[:alnum:]]* ]]; then
  echo "jobrace: the sandbox $scratch cannot be written into a script safely" >&2
  exit 1
fi
mkdir work changes && tar -x -p -o -f jobrace-folder.tar -C work && rm jobrace-folder.tar || exit
LC_ALL=C sed -i "s|/@JOBRACE_SCRATCH@|$scratch|g" jobrace/* || exit
find . -maxdepth 1 -type f -user "$UID" -exec chmod u+x {} +
list | LC_ALL=C sort -z >jobrace/before
export HOME=${HOME:-$scratch}
exec "$BASH" -p "$scratch/jobrace/gate"
