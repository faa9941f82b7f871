# shellcheck shell=bash disable=SC2154,SC2034
# Each bash in a sibling reads this through BASH_ENV. It keeps the stand-ins for Slurm's commands first on PATH,
# whatever the script does to that. Functions would not reach mpirun, and would change what $! is after `srun &`.
# homeid.go sets jr_folder above this line. Other Bourne shells read it too, and get only the first command.

PATH=$jr_folder/bin:${PATH#"$jr_folder/bin:"}
case ${BASH_VERSION:+bash}:$- in
  bash:*v*) ;;
  bash:*)
    # shellcheck source=/dev/null
    shopt -oq posix || . "$jr_folder/by-path"
    # The trap makes bash's own commands ten times slower, so it steps down in a long loop, and also where the
    # script would notice it.
    jr_calm=0
    set -T
    trap '{
      [[ ${PATH-}: == "$jr_folder/bin":* ]] || jr_calm=0 PATH=$jr_folder/bin${PATH:+:${PATH//"$jr_folder/bin:"/}}
      case $((++jr_calm)):$BASH_COMMAND in
        50000:* | *:"trap "*" RETURN"* | *:"trap "*" DEBUG"* | *:"set -v"* | *:"set -"[a-z]v* | *:"set -"[a-z][a-z]v* |\
          *:"set -o verbose"* | *BASH_XTRACEFD=*) set +T; trap - DEBUG ;;
      esac
    } 2>/dev/null' DEBUG
    ;;
esac
