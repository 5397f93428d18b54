#!/bin/sh
# Runs a command as the image's user, with a copy of each /private/PATH at /PATH. It starts as root,
# since a mounted file may be readable by its owner alone.
set -eu
umask 022
find /private -type f | while IFS= read -r file; do
    install -D --owner schedlab --mode 400 "$file" "${file#/private}"
done
HOME=/home/schedlab exec setpriv --reuid schedlab --regid schedlab --clear-groups --no-new-privs "$@"
