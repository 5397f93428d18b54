# Stand-ins for the official images, for machines that can pull none; `build` makes them.
# Each comes from the Debian release whose version is nearest the original's. It takes the arguments
# and variables, and has the user, folders and tools, that docker-compose.yml relies on.

FROM schedlab-stand-in/bookworm AS python
RUN ln -s /usr/bin/python3 /usr/local/bin/python
# pip in the image trusts the authorities that the building machine trusts.
COPY ca-certificates.crt /etc/ssl/certs/
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt

FROM schedlab-stand-in/trixie AS server
# The Alpine and Prometheus images have BusyBox's wget, which the health checks use.
RUN ln -s /bin/busybox /usr/local/bin/wget

FROM server AS nats
ENTRYPOINT ["nats-server"]

FROM server AS postgres
RUN install -d -o postgres -m 700 /var/lib/postgresql/data /run/postgresql
ENV PATH=/usr/lib/postgresql/17/bin:$PATH PGDATA=/var/lib/postgresql/data
COPY postgres-entrypoint /usr/local/bin/
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["postgres-entrypoint"]
CMD ["postgres"]

FROM server AS prometheus
RUN install -d -o nobody /prometheus
USER nobody
WORKDIR /prometheus
ENTRYPOINT ["prometheus"]
