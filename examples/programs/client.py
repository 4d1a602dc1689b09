"""Sends serve.py its requests, with pauses between them. Usage: client.py PORT [COUNT]"""

import http.client
import json
import os
import socket
import sys
import time

port = int(sys.argv[1])
t0 = time.time()
while True:
    try:
        socket.create_connection(("127.0.0.1", port)).close()
        break
    except OSError:
        if time.time() - t0 > 70:
            sys.exit("no server")
        time.sleep(0.05)
print(f"C port open after {time.time() - t0:.2f} s", flush=True)
reqs = [
    (20, 16),
    (20, 16),
    (20, 16),
    (20, 12),
    (300, 16),
    (300, 16),
    (20, 16),
    (24, 10),
    (1200, 16),
    (20, 16),
    (300, 12),
    (20, 16),
]
if len(sys.argv) > 2:
    reqs = reqs[: int(sys.argv[2])]
for i, (p, n) in enumerate(reqs):
    t = time.time()
    c = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    c.request(
        "POST",
        "/generate",
        json.dumps({"i": i, "n": n, "prompt": " ".join(f"w{10 + j}" for j in range(p))}),
    )
    r = c.getresponse()
    r.read()
    print(
        f"C request {i} prompt={p} new={n} status={r.status} "
        f"{1e3 * (time.time() - t):.0f} ms; since launch {time.time() - t0:.2f} s",
        flush=True,
    )
    if not os.environ.get("PACED"):  # the server then pauses by itself
        time.sleep([0.2, 0.5, 0.1, 1.2][i % 4])
