#!/usr/bin/env bash
# Starts serve.py on a free port, sends it client.py's requests, and stops it.
# Usage: serve.sh aiohttp|threads [WRAPPER...], where a wrapper is, say, `coldspot run --`.
set -eu

kind=${1:?usage: serve.sh aiohttp|threads [WRAPPER...]}
shift
here=$(dirname "$0")
python=${PYTHON:-python3}
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')

"$@" "$python" "$here/serve.py" "$port" "$kind" <&0 &
server=$!
trap 'kill -TERM $server && wait $server || true' EXIT
"$python" "$here/client.py" "$port" >&2
