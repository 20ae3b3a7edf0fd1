#!/usr/bin/env bash
# check.sh DOCUMENT URL: validate the document, and test the service at URL from it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../../build/openapi/bin
[[ -x $tools/schemathesis ]] || {
    echo "The OpenAPI tools are missing; ./dev test --suite openapi installs them."
    exit 1
}
document=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$tools/openapi-spec-validator" "$document"
# hooks.py has a check in place of the first that is left out.
NO_PROXY=127.0.0.1 PYTHONDONTWRITEBYTECODE=1 SCHEMATHESIS_HOOKS=$here/hooks.py \
    "$tools/schemathesis" --no-color run "$document" --url "$2" --header 'X-Customer: ada' \
    --checks all --exclude-checks positive_data_acceptance \
    --max-examples "${IDEM_EXAMPLES:-100}" --seed "${IDEM_SEED:-1}" \
    --generation-database none
