#!/usr/bin/env bash
# Installs the programs that the tests marked `external` start, unless they are present.
set -euo pipefail

has() { for name in "$@"; do command -v "$name" >/dev/null && return; done; return 1; }

debian=()
if ! has chromium chromium-browser google-chrome; then debian+=(chromium fonts-dejavu-core); fi
if ! has npm; then debian+=(nodejs npm); fi
if ! javac -version 2>&1 | grep -Eq '^javac (1[7-9]|[2-9][0-9])'; then debian+=(default-jdk-headless); fi
if ! has initdb /usr/lib/postgresql/*/bin/initdb; then debian+=(postgresql); fi
if ((${#debian[@]} == 0)); then exit 0; fi

if ! has apt-get; then
    echo "The tests need these programs, by their Debian names: ${debian[*]}" >&2
    echo "Install them with your package manager, or run 'make quick', which does without them." >&2
    exit 1
fi
echo "Installing ${debian[*]}"
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${debian[@]}"
