# Stand-ins for the official images, for machines that can pull none; `build` makes them.
# Each comes from the Debian release whose version is nearest the original's. It takes the arguments
# and variables, and has the user, folders and tools, that docker-compose.yml relies on.

FROM schedlab-stand-in/debian:bookworm AS python
RUN apt-get -qq update \
    && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends python3-venv \
    && ln -s /usr/bin/python3 /usr/local/bin/python
# pip in the image trusts the authorities that the building machine trusts.
COPY ca-certificates.crt /etc/ssl/certs/
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt

FROM schedlab-stand-in/debian:trixie AS server
ENV DEBIAN_FRONTEND=noninteractive
# The Alpine and Prometheus images have BusyBox's wget, which the health checks use.
RUN printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
    && apt-get -qq update && apt-get -qq install --no-install-recommends busybox \
    && ln -s /bin/busybox /usr/local/bin/wget

FROM server AS nats
RUN apt-get -qq install --no-install-recommends nats-server
ENTRYPOINT ["nats-server"]

FROM server AS postgres
RUN mkdir /etc/postgresql-common \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
    && apt-get -qq install --no-install-recommends postgresql-17 \
    && install -d -o postgres -m 700 /var/lib/postgresql/data
ENV PATH=/usr/lib/postgresql/17/bin:$PATH PGDATA=/var/lib/postgresql/data
COPY postgres-entrypoint /usr/local/bin/
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["postgres-entrypoint"]
CMD ["postgres"]

FROM server AS prometheus
RUN apt-get -qq install --no-install-recommends prometheus && install -d -o nobody /prometheus
USER nobody
WORKDIR /prometheus
ENTRYPOINT ["prometheus"]
