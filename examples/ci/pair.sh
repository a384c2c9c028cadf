#!/bin/sh
# usage: cnuas run -- pair.sh PROGRAM ARG...
# Runs the program as a server on a0, and then on b0 with the server's address added. Both must succeed.
set -eu

cnuas exec a0 -- "$@" &
server=$!
cnuas wait a0
cnuas exec b0 -- "$@" "$(cnuas addr a0)"
wait "$server"
