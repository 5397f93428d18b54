# One image for every schedlab service and for the client. The slow steps come first, so that only
# a change to the pins installs the libraries again, and only a change to the core compiles again.
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS requirements
COPY pyproject.toml .
RUN python -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < pyproject.toml > /requirements.txt

FROM ${PYTHON_IMAGE} AS libraries
RUN python -m venv /opt/schedlab && useradd --create-home --uid 10001 schedlab
ENV PATH=/opt/schedlab/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /opt/schedlab
COPY constraints.txt .
COPY --from=requirements /requirements.txt .
RUN pip install --quiet --constraint constraints.txt --requirement requirements.txt

# schedlab as pip installs it, in two trees: /core and /rest.
FROM libraries AS package
RUN pip install --quiet --constraint constraints.txt hatchling
COPY . /src
RUN pip install --quiet --no-deps --no-build-isolation --no-compile --no-warn-script-location --root /rest /src \
    && cd /rest/opt/schedlab && core=$(echo lib/*/site-packages/schedlab_core) \
    && mkdir -p "/core/${core%/*}" && mv "$core" "/core/$core"

FROM libraries
# Kernels for a generic CPU run on whichever machine the image is taken to.
ENV SCHEDLAB_CACHE_DIR=/var/cache/schedlab NUMBA_CPU_NAME=generic \
    MPLCONFIGDIR=/tmp/matplotlib PYTHONUNBUFFERED=1
COPY --from=package /core .
# Anyone may add to the cache, since `--user` may name anyone.
RUN mkdir --mode 1777 $SCHEDLAB_CACHE_DIR && umask 0 && python -B -m schedlab_core.warm_up
COPY --from=package /rest/opt/schedlab .
RUN python -m compileall -q lib/*/site-packages/schedlab*

USER 10001
WORKDIR /home/schedlab
CMD ["schedlab", "--help"]
