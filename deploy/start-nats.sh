#!/bin/sh
# Starts nats-server under Compose. With NATS_TOKEN it asks for that token, and with NATS_CLUSTER,
# the names of all its servers, it joins them. Its arguments go to nats-server.
set -eu
umask 077
config=/tmp/nats.conf

# A flag would show the token in the process list, and NATS reads a $VARIABLE as configuration.
# In hex it can hold any character.
bytes=$(printf %s "${NATS_TOKEN:-}" | od -An -v -tx1 | tr -d '\n')

echo 'http: 127.0.0.1:8222' >$config
if [ "$bytes" ]; then
    printf 'authorization { token: "%s", timeout: 30 }\n' "$(echo "$bytes" | sed 's/ /\\x/g')" >>$config
fi
if [ "${NATS_CLUSTER:-}" ]; then
    password=token$(echo "$bytes" | tr -d ' ')
    cat >>$config <<END
cluster {
    name: schedlab
    listen: 0.0.0.0:6222
    authorization { user: route, password: "$password", timeout: 30 }
    routes: [$(for name in $NATS_CLUSTER; do echo "\"nats://route:$password@$name:6222\""; done)]
    # Otherwise a frozen server is sent its share of all requests for 90 s.
    ping_interval: 1s
    ping_max: 3
    # Clients know all three by name, and a container's address may pass to another.
    no_advertise: true
}
END
fi
exec nats-server --config $config "$@"
