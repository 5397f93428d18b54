#!/bin/sh
# Copies Prometheus's and Grafana's files into a volume. Their users may be unable to read the
# clone, as after `umask 077`. If /tokens is mounted, both get the token named `prometheus`.
set -eu
cd /etc/schedlab
rm -rf ./*
cp -RL /deploy/. .
: >prometheus/web.yml

if [ -e /tokens ]; then
    token=$(sed '1s/^\xef\xbb\xbf//; s/\r$//' /tokens | awk '$1 == "prometheus" { print $2; exit }')
    if [ -z "$token" ]; then
        echo 'the tokens file needs a line `prometheus TOKEN`' >&2
        exit 2
    fi
    printf %s "$token" >token
    sed -i 's/# \(authorization:\)/\1/' prometheus.yml

    # Prometheus holds all that the token protects, so it asks for the token too, as a password.
    salt=$(od -An -N11 -tx1 /dev/urandom | tr -d ' ')
    hash=$(perl -e 'print crypt(scalar <STDIN>, shift)' "\$2b\$10\$$salt" <token)
    printf 'basic_auth_users: {prometheus: "%s"}\n' "$hash" >prometheus/web.yml
    cat >>grafana/provisioning/datasources/prometheus.yml <<END
    basicAuth: true
    basicAuthUser: prometheus
    secureJsonData: {basicAuthPassword: '$(sed "s/['\$]/&&/g" token)'}
END
fi
chmod -R a+rX .
