# shellcheck shell=sh disable=SC2154
# Stands first on PATH in place of a program. The lines above set vs_name, vs_probes, vs_fallback, vs_relay,
# vs_with and vs_unless, and define vs_restore. The prefix keeps them from overwriting the command's own variables.

vs_rest=
vs_remaining=$PATH:
while [ -n "$vs_remaining" ]; do
    vs_entry=${vs_remaining%%:*}
    vs_remaining=${vs_remaining#*:}
    [ "$vs_entry" = "$vs_probes/bin" ] || vs_rest=$vs_rest:$vs_entry
done
vs_rest=${vs_rest#:}
# Called by its own path, it stands for the program that PATH led to when the command began.
vs_real=$vs_fallback
[ "$vs_rest" = "$PATH" ] || vs_real=$(PATH=$vs_rest command -v "$vs_name") || vs_real=$vs_fallback

# What a test itself starts is not counted.
[ -z "${VOUCHSAFE_IN_RUNNER-}" ] || PATH=$vs_rest exec "$vs_real" "$@"

# A version manager that looks for "the system's" program finds this file again. The probes clear the mark.
[ "${VOUCHSAFE_SHIM-}" != "$vs_name ${1-} ${2-}" ] || PATH=$vs_rest
export VOUCHSAFE_SHIM="$vs_name ${1-} ${2-}"

# A recipe that sets the probes' variables for its runner has dropped the probes.
vs_restore

if [ -n "$vs_relay" ]; then
    [ -n "$vs_with" ] || PATH=$vs_rest exec "$vs_relay" __relay "$vs_probes/reports" "$vs_real" "$@"
    for vs_word in "$@"; do
        case " $vs_with " in
        *" $vs_word "*) PATH=$vs_rest exec "$vs_relay" __relay "$vs_probes/reports" "$vs_real" "$@" ;;
        esac
        case " $vs_unless " in
        *" $vs_word "*) break ;;
        esac
    done
fi
exec "$vs_real" "$@"
