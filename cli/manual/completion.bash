# shellcheck shell=bash
# Bash completion for sheaf. The build writes two functions from Sheaf's own tables:
#   _sheaf_load_names         sets `commands` and `settings`
#   _sheaf_load_command NAME  sets `operands`, and in `flags` what help calls each flag's value

# @TABLES@

# Arguments: the word so far, and then compgen's options.
_sheaf_offer() {
    mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
}

# Arguments: the word so far, and what help calls it.
_sheaf_complete_value() {
    case $2 in
        *JOB.cfg*)
            compopt -o filenames -o plusdirs
            _sheaf_offer "$1" -f -X '!*.cfg'
            ;;
        *DIR* | MODEL) compopt -o dirnames ;;
        FILE) compopt -o default ;;
        *@FILE)
            compopt -o nospace
            [[ $1 != @* ]] || _sheaf_offer "${1#@}" -f -P @
            ;;
        NAME=*)
            compopt -o nospace
            _sheaf_offer "$1" -W "$settings" -S =
            ;;
        *'|'*) _sheaf_offer "$1" -W "${2//|/ }" ;;
    esac
}

_sheaf() {
    local word=$2 previous=$3 commands settings operands=''
    local -A flags=([--help]='')
    _sheaf_load_names

    if ((COMP_CWORD == 1)); then
        _sheaf_offer "$word" -W "$commands --help --version"
        return
    fi
    if [[ ${COMP_WORDS[1]} == help ]]; then
        _sheaf_offer "$word" -W "${commands#help }"
        return
    fi
    _sheaf_load_command "${COMP_WORDS[1]}"

    # Bash makes a word of the sign in --flag=value and in --flag @file.
    local flag=$previous
    [[ $previous != [=@]* ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}

    local value=${flags[$flag]-}
    if [[ -n $value || $previous == = || ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        _sheaf_complete_value "$word" "$value"
    elif [[ $word == -* || -z $operands ]]; then
        _sheaf_offer "$word" -W "${!flags[*]}"
    else
        _sheaf_complete_value "$word" "$operands"
    fi
}

complete -F _sheaf sheaf
