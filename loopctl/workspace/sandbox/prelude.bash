# Run before every command, and not inherited by the scripts it starts.
#
# With pipefail, a writer that SIGPIPE kills fails its pipeline, and rightly: nobody knows how it would
# have ended. So the usual early quitters, head and grep, let the writer finish and say for itself.

set -o pipefail

# Deferred to the end of this stage of the pipeline, which may have more to read. Bounded, for `yes`.
__drain_later() {
    if ((BASH_SUBSHELL)) && [[ -p /dev/stdin ]]; then
        trap 'command head -c 67108864 >/dev/null 2>&1 || :' EXIT
    fi
}

# Whether the arguments after the first, which counts the operands that are not files, name no file.
__reads_stdin() {
    local spare=$1
    while shift && (($#)); do
        case $1 in
            -e | -f | --regexp | --file) spare=0 && shift ;;
            -e* | -f* | --regexp=* | --file=*) spare=0 ;;
            -[mABC] | --max-count | --lines | --bytes) shift ;;
            -[nc]) [[ ${FUNCNAME[1]} == grep ]] || shift ;;
            --recursive | -[rR]* | -[!-]*[rR]*) return 1 ;;
            -*) ;;
            *) ((spare--)) || return 1 ;;
        esac
    done
    return 0
}

head() {
    if __reads_stdin 0 "$@"; then __drain_later; fi
    command head "$@"
}

grep() {
    if __reads_stdin 1 "$@"; then __drain_later; fi
    command grep "$@"
}

# SIGPIPE is the only way it ever ends.
yes() {
    command yes "$@" || (($? == 141))
}
