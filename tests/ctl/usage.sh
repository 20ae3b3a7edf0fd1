#!/bin/bash
# The command line, with no server.
# shellcheck disable=SC2016 # the backquotes are idemctl's
# shellcheck source=tests/ctl/common.sh
source "$(dirname "$0")/common.sh"
unset IDEM_STORE

refuses() {
    ctl 2 "${@:2}"
    says "$1"
    [[ ! -s $scratch/out ]] || fail "a usage error printed output"
}

ctl 0 --help
cp "$scratch/out" "$scratch/help"
while read -r option; do
    grep -qF -e "${option//-/\\-}" "$(dirname "$0")/../../docs/idemctl.1" || fail "no $option in the man page"
done < <(grep -oE -e '--[a-z-]+' "$scratch/help")
ctl 0 show -h
prints '^Usage:'
ctl 0 --version
prints '^idemctl [0-9]+\.[0-9]+\.[0-9]+$'

refuses 'say what to do'
refuses 'argument 1 is none of' hunter2
refuses 'argument 3 is not expected' show memory: hunter2
refuses 'argument 3 is not expected' list memory: redis://:hunter2@127.0.0.1
refuses 'argument 2 is no option' list --password=hunter2
refuses 'argument 2 is no option' list -phunter2
refuses '--key needs a value' show --key
refuses '--json takes no value' list --json=hunter2
refuses 'set IDEM_STORE' list
IDEM_STORE='' refuses 'set IDEM_STORE' list
refuses 'no known scheme' list mysql://root:hunter2@127.0.0.1
refuses '--force does not go with `show`' show memory: --force
refuses '--key does not go with `list`' list memory: --key hunter2
refuses '--command is given twice' show --command a --command b
refuses 'needs a record' show memory: --command a
refuses 'needs a record' forget memory: --key hunter2
refuses 'only one of' show memory: --command a --event b --key hunter2
refuses '--namespace cannot go with it' show memory: --id "$(printf %032d 0)" --namespace a
refuses '32 hex digits' show --id 00ff
refuses 'pairs of hex digits' show --key-hex abc
refuses 'pairs of hex digits' show --scope-hex hunter2
refuses '--key is empty' show --key ''
refuses 'whole number' list --timeout-ms 0
refuses 'whole number' list --timeout-ms 5s
refuses 'NAME=VALUE' list --label hunter2
refuses 'needs one of' resolve memory: --id "$(printf %032d 0)"
refuses 'needs one of' resolve memory: --result '{}' --status 200
refuses 'go together' resolve memory: --reject hunter2
refuses '--body goes only with --status' resolve memory: --result '{}' --body hunter2
refuses 'from 200 to 599' resolve --status 199
refuses 'fits a C int' resolve --code 2147483648
refuses 'at most 255 bytes' resolve --reject "$(printf %0256d 0)"
refuses 'cannot open the file of seal keys' list memory: --seal-keys hunter2
refuses 'list of seal keys is empty' list memory: --seal-keys /dev/null
echo hunter2 | refuses 'seal key 1 is not' list memory: --seal-keys -
printf '0\0' | refuses UTF-16 list memory: --seal-keys -
refuses 'cannot reach them' list memory:

# Any order, any case, a URL as a file gives it, and an argument before the environment.
IDEM_STORE=$' Memory:\r\n' ctl 5 CHECK
prints '^RISK  persistence = none$'
IDEM_STORE=nonsense POSIXLY_CORRECT=1 ctl 5 memory: --json -- check
json '.safe == false and .findings[0].setting == "persistence"'

status=0
"$IDEMCTL" check memory: >/dev/full 2>"$scratch/err" || status=$?
((status == 3)) || fail "a failed write exited with $status"
says 'cannot write the output'
